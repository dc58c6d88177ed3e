"""What scoring and speaking cost: `python benchmarks/listening_speed.py PROJECT_FOLDER`.

It finishes a copy of the project's newest run again, and then times the speaking process as the page uses it.
"""

import argparse
import resource
import shutil
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.exporting.export import finish_run
from voicekiln.progress import Progress
from voicekiln.project.project import Project
from voicekiln.runs.records import list_runs
from voicekiln.scoring.tables import method_note, score_rows
from voicekiln.speaking.client import SynthesisClient
from voicekiln.speaking.voices import voice_in_use
from voicekiln.text.samples import SAMPLE_SENTENCES


class Stopwatch(Progress):
    def __init__(self) -> None:
        self.seconds: Counter[str] = Counter()
        self._activity, self._since = "Starting", time.monotonic()

    def show(self, activity: str, done: float = 0, total: float = 0) -> None:
        self.seconds[self._activity] += time.monotonic() - self._since
        self._activity, self._since = activity.split(" (")[0], time.monotonic()

    def note(self, text: str, *, warning: bool = False) -> None:
        print("Warning:" if warning else "Note:", text)


def time_finishing(project: Project) -> None:
    watch, run = Stopwatch(), list_runs(project)[0]
    finish_run(run.update(settings=run.stored_settings | {"score": True}), watch, "cpu")
    watch.show("Done")
    run, usage = list_runs(project)[0], resource.getrusage(resource.RUSAGE_SELF)
    print(*(" | ".join(row) for row in score_rows(run)), method_note(run), run.scores.get("recommended"), sep="\n")
    print(*(f"{seconds:6.1f} s  {activity}" for activity, seconds in watch.seconds.items()), sep="\n")
    print(f"Scoring and export: {watch.seconds.total():.0f} s, {usage.ru_utime + usage.ru_stime:.0f} s of processor")
    print(f"Peak memory: {usage.ru_maxrss / 1e6:.2f} GB")  # Linux counts it in kilobytes


def time_speaking(project: Project) -> None:
    speaker, voice, seconds = SynthesisClient(), voice_in_use(project), []
    for text in SAMPLE_SENTENCES["en"]:
        started = time.monotonic()
        speaker.say(voice, text, SynthesisOptions())
        seconds.append(time.monotonic() - started)
    speaker.close()
    first, *warm = seconds
    print(
        f"A sentence: {first:.1f} s at first, then {statistics.median(warm):.2f} s (median), {max(warm):.2f} s at most"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    original = parser.parse_args().project
    with tempfile.TemporaryDirectory() as scratch:
        project = Project.at(shutil.copytree(original, Path(scratch) / original.name))
        time_finishing(project)
        time_speaking(project)


if __name__ == "__main__":
    main()
