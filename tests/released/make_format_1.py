"""Made format_1.tar.xz and format_1.json. It runs at commit dedf859, and uses that commit's internal names:

    python -m tests.released.make_format_1

Never run it with later code: the files stand for the projects that users of that release have.
The archive holds the project both as a folder and as a zip, which together compress to little more than one.
"""

import json
import os
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

HERE = Path(__file__).resolve().parent
COMMON = {
    "base": "en_US-tiny-medium.onnx",
    "batch_size": 2,
    "segment_frames": 12,
    "preparation_steps": 3,
    "training_subset": 1,
    "device": "cpu",
}
SETTINGS = {
    "finished": COMMON | {"steps": 3, "save_every": 9, "validate_every": 9},
    "interrupted": COMMON | {"steps": 8, "save_every": 3, "validate_every": 3, "sample_every": 0, "score": False},
}
# The worker's own entry point, killed after step 5: two steps past its only checkpoint.
KILLED_WORKER = """
import os, signal, sys
from pathlib import Path
from voicekiln.jobs.queue import add_job
from voicekiln.jobs.worker import run_job
from voicekiln.project.project import Project
from voicekiln.project.spec import read_spec
from voicekiln.training.loop import Loop

def advance(self, advance=Loop._advance):
    advance(self)
    if self.position.step == 5:
        self.monitor.write(**self._run_columns())
        os.kill(os.getpid(), signal.SIGKILL)

Loop._advance = advance
project = Project.at(Path("projects/ada"))
spec = read_spec(Path("interrupted.json")).model_dump(mode="json")
run_job(project, add_job(project, "pipeline", {"spec": spec})[0])
"""


def rows(sql):
    with closing(sqlite3.connect("projects/ada/project.db")) as db:
        return db.execute(sql).fetchall()


def without_owner(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def make():
    import soundfile

    import voicekiln
    from tests.recipes.piper.tiny import make_voice
    from tests.released.queries import CLIPS, CURVES, VOTES
    from tests.scoring.making import save_speech_model
    from tests.support.recordings import SENTENCES, hum
    from voicekiln.dataset import editing
    from voicekiln.project.project import Project
    from voicekiln.scoring import blind
    from voicekiln.speaking.voices import find_voice

    make_voice(Path.cwd())
    os.environ["VOICEKILN_FALLBACK_SPEAKER_MODEL"] = str(save_speech_model(Path.cwd().parent / "tiny", "wav2vec2"))
    Path("recordings/wavs").mkdir(parents=True)
    for index in range(7):
        sound = hum(1.1 + 0.02 * index, 150 + 5 * index, index, 16000)
        soundfile.write(f"recordings/wavs/clip{index}.flac", sound, 16000)
    Path("recordings/metadata.csv").write_text("".join(f"clip{n}|{text}\n" for n, text in enumerate(SENTENCES[:7])))
    for name, settings in SETTINGS.items():
        Path(f"{name}.json").write_text(json.dumps({"name": "ada", "data": ["recordings"], "settings": settings}))

    voicekiln.prepare("finished.json")
    project, history = Project.at(Path("projects/ada")), []
    for edit in (
        lambda: editing.set_text(project, 1, "Pass the crème brûlée."),
        lambda: editing.set_included(project, [2], False, "a door slams"),
        lambda: editing.merge_clips(project, [3, 4]),
    ):
        clips = rows(CLIPS)
        edit()
        history.append({"edit": editing.last_edit(project), "clips_before": clips})

    finished = voicekiln.train("finished.json")
    test = blind.start_test(
        *(find_voice(project, f"run-001/{part}") for part in ("base", "export")), blind.QUESTIONS[0]
    )
    for number, vote in enumerate(["A", "B", "same", "A"], 1):
        blind.cast_vote(project, test.id, number, vote)
    subprocess.run([sys.executable, "-c", KILLED_WORKER], check=False)

    with tarfile.open(HERE / "format_1.tar.xz", "w:xz", preset=9) as archive:
        archive.add(".", filter=without_owner)
        archive.add(voicekiln.pack("ada", "ada.zip"), "ada.zip", filter=without_owner)
    interrupted = voicekiln.status("ada")
    assert (interrupted["status"], interrupted["steps"]) == ("interrupted", 5), interrupted
    [test] = blind.blind_tests(project)
    expected = {
        "clips": rows(CLIPS),
        "history": history,
        "votes": rows(VOTES),
        "preferred": [test.preferred(entry) for entry in test.rounds],
        "curves": rows(CURVES),
        "finished": finished | {"exports": [project.relative(Path(path)) for path in finished["exports"]]},
        "interrupted": interrupted,
    }
    voicekiln.train("interrupted.json")
    expected["resumed_curves"] = rows(CURVES)
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in expected.items())
    (HERE / "format_1.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    # The project remembers where its base lay. That folder is gone afterwards, as on another computer.
    with tempfile.TemporaryDirectory(prefix="release-") as scratch:
        os.environ.update(OMP_NUM_THREADS="1", HF_HUB_OFFLINE="1", HF_HOME=f"{scratch}/hub")
        os.environ.update(VOICEKILN_CACHE=f"{scratch}/cache", VOICEKILN_LOCKS=f"{scratch}/locks")
        Path(scratch, "ada").mkdir()
        os.chdir(Path(scratch, "ada"))
        make()
