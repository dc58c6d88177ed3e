"""Kill the worker at random moments, and check that the run still ends where an undisturbed one does.

    python -m benchmarks.soak [--kills 50]

It trains the tests' tiny Piper voice and saves at every step, so that many kills land in a save or a database write.
"""

import argparse
import random
import tempfile
import time
from pathlib import Path

import psutil

from tests.recipes.piper.tiny import make_settings
from tests.support.recordings import write_recordings
from tests.support.training import assert_same_weights, eventually, outcome_of, saved_steps, start_app, write_spec
from voicekiln.files import PARTIAL_PREFIX
from voicekiln.jobs.queue import active_jobs
from voicekiln.library.projects import Library
from voicekiln.runs.checkpoints import list_checkpoints
from voicekiln.runs.history import curve
from voicekiln.runs.records import Run, list_runs

STEPS_PER_KILL = 8
EARLY_SHARE = 0.2  # of the kills fall before training: in the import, in tokenizing, or while a resume loads


def latest(library: Library, name: str) -> Run | None:
    return next(iter(list_runs(library.open(name))), None) if library.exists(name) else None


def last_saved(library: Library) -> int:
    run = latest(library, "killed")
    return max(saved_steps(run), default=0) if run else 0


def kill_once(library: Library, spec: Path, early: bool) -> tuple[bool, float]:
    """Whether a file was half written, and how long it took for the job to show as interrupted."""
    before = last_saved(library)
    front = start_app(spec.parent, "--train", spec)
    project = eventually(lambda: library.exists("killed") and library.open("killed"))
    worker = psutil.Process(eventually(lambda: next((job.pid for job in active_jobs(project)), None)))
    if not early:
        eventually(lambda: last_saved(library) > before)
    time.sleep(random.uniform(0, 4 if early else 0.4))
    seen = last_saved(library)
    worker.kill()
    killed_at = time.monotonic()
    eventually(lambda: not active_jobs(project))
    noticed_s = time.monotonic() - killed_at

    assert outcome_of(front)[1]["status"] == "interrupted"
    assert project.query("PRAGMA integrity_check") == [{"integrity_check": "ok"}]
    assert last_saved(library) >= seen, "a checkpoint was lost"
    if run := latest(library, "killed"):
        assert all(checkpoint.is_whole() for checkpoint in list_checkpoints(run))
    return any(project.folder.rglob(f"{PARTIAL_PREFIX}*")), noticed_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    kills = parser.parse_args().kills
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        library = Library(folder / "projects")
        write_recordings(folder / "recordings")
        settings = make_settings(folder) | {"steps": kills * STEPS_PER_KILL, "save_every": 1, "sample_every": 5}
        spec = write_spec(folder, settings, name="killed")
        outcomes = []
        for number in range(kills):
            outcomes.append(kill_once(library, spec, early=number < 2 or random.random() < EARLY_SHARE))
            print(f"kill {number + 1}: last checkpoint at step {last_saved(library)}", flush=True)
        for name in ("killed", "calm"):
            status, _, messages = outcome_of(start_app(folder, "--train", write_spec(folder, settings, name=name)))
            assert status == 0, messages
        (killed,), (calm,) = (list_runs(library.open(name)) for name in ("killed", "calm"))
        assert_same_weights(killed, calm)
        assert curve(killed, "main", "train/loss") == curve(calm, "main", "train/loss")
    print(
        f"{kills} kills, {sum(mid_write for mid_write, _ in outcomes)} with a file half written; each showed as "
        f"interrupted within {max(seconds for _, seconds in outcomes):.2f} s. Weights and curve equal a calm run's."
    )


if __name__ == "__main__":
    main()
