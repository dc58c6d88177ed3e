"""Made format_2.tar.xz and format_2.json. It runs at commit 0dd4f5d, and uses that commit's internal names:

    python -m tests.released.make_format_2

Never run it with later code: the files stand for the projects that users of that release have.
The voice is Spanish, since an English export holds a large lexicon.
"""

import json
import os
import sqlite3
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

HERE = Path(__file__).resolve().parent
TEXTS = ["La casa es baja.", "Dame la sal.", "Todo va bien.", "Mañana llueve.", "El gato duerme.", "Nadie lo sabe."]
BOOK = "# Uno\n\nXavi sale de casa. Hace sol.\n\n# Dos\n\nLa tarde pasa. Todos duermen.\n"
BUDGET = {"steps": 2, "save_every": 1, "validate_every": 1, "sample_every": 0, "learning_rate": 0.01}


def rows(sql):
    with closing(sqlite3.connect("projects/bea/project.db")) as db:
        return db.execute(sql).fetchall()


def without_owner(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def make():
    import soundfile
    from voicekiln.narration.editing import take_again
    from voicekiln.narration.starting import submit_in_project
    from voicekiln.workflows.job_results import job_end

    import voicekiln
    from tests.recipes.kokoro.tiny import make_settings
    from tests.released import surface
    from tests.released.queries import CLIPS, CURVES
    from tests.support.recordings import hum
    from voicekiln.narration.records import Delivery, list_narrations
    from voicekiln.progress import SILENT
    from voicekiln.project.project import Project
    from voicekiln.speaking.client import SynthesisClient
    from voicekiln.speaking.pronunciations import save_pronunciations

    settings = make_settings(Path("base")) | BUDGET | {"result": "voice file"}
    Path("recordings/wavs").mkdir(parents=True)
    for index in range(len(TEXTS)):
        soundfile.write(f"recordings/wavs/clip{index}.flac", hum(1.1, 150 + 5 * index, index, 16000), 16000)
    Path("recordings/metadata.csv").write_text("".join(f"clip{n}|{text}\n" for n, text in enumerate(TEXTS)), "utf-8")
    Path("cuento.md").write_text(BOOK, "utf-8")
    spec = {"name": "bea", "data": ["recordings"], "language": "es", "recipe": "kokoro"}
    Path("first.json").write_text(json.dumps(spec | {"settings": settings}))
    Path("second.json").write_text(json.dumps(spec | {"settings": settings | {"result": "tuned model"}}))

    voicekiln.train("first.json")
    project = Project.at(Path("projects/bea"))
    save_pronunciations(project, "Xavi = Chabi")
    delivery = Delivery("run-001/export", speed=1.25)
    job_end(project, submit_in_project(project, Path("cuento.md"), delivery, ".mp3", ".srt", False), SILENT)
    [narration], speaker = list_narrations(project), SynthesisClient()
    lines = narration.script().lines
    take_again(narration, lines[2].id, "Hace mucho sol.", speaker)
    take_again(narration, lines[4].id, lines[4].written, speaker)
    speaker.close()
    job = job_end(project, submit_in_project(project, "cuento.md", delivery, ".mp3", ".srt", False), SILENT)
    second = voicekiln.train("second.json")

    with tarfile.open(HERE / "format_2.tar.xz", "w:xz", preset=9) as archive:
        archive.add(".", filter=without_owner)
    expected = {
        "clips": rows(CLIPS),
        "curves": rows(CURVES),
        "checks": rows("SELECT run, json_extract(proof, '$.text') FROM exports"),
        "exports": [project.relative(Path(path)) for path in second["exports"]],
        "book": {key: job.result[key] for key in ("sentences", "chapters", "seconds")},
        "book_lines": [line.written for line in narration.script().lines],
        "book_files": narration.state()["files"],
        "said_seconds": voicekiln.say("Xavi duerme.", "bea", "../said.wav")["seconds"],
        "flags": surface.flags(),
        "signatures": surface.signatures(),
        "kokoro settings": surface.models()["kokoro settings"],
    }
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in expected.items())
    (HERE / "format_2.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="release-") as scratch:
        os.environ.update(OMP_NUM_THREADS="1", HF_HUB_OFFLINE="1", HF_HOME=f"{scratch}/hub")
        os.environ.update(VOICEKILN_CACHE=f"{scratch}/cache", VOICEKILN_LOCKS=f"{scratch}/locks")
        Path(scratch, "bea").mkdir()
        os.chdir(Path(scratch, "bea"))
        make()
