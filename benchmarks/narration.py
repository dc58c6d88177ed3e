"""A long narration's memory, and the processor time of one correction: `python -m benchmarks.narration`.

The voice is a stand-in that costs nothing, so that a novel takes minutes and no model's memory hides the narration's
own. With `--seconds 0.1 --speed 2` a million words take minutes too.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.serving.running import export_humming
from voicekiln.jobs.queue import latest_job
from voicekiln.library.projects import Library
from voicekiln.project.project import Project
from voicekiln.text.samples import SAMPLE_SENTENCES

SENTENCE_WORDS, PARAGRAPH_SENTENCES, CHAPTER_SENTENCES = 16, 5, 200


def install_voice(folder: Path) -> None:
    (record := folder / "humming-1.dist-info").mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: humming\nVersion: 1\n")
    (record / "entry_points.txt").write_text("[voicekiln.recipes]\nhumming = benchmarks.steady_voice:SteadyRecipe\n")
    sys.path.append(str(folder))
    os.environ["PYTHONPATH"] = os.pathsep.join([str(folder), str(Path.cwd()), os.environ.get("PYTHONPATH", "")])


def write_book(path: Path, words: int) -> Path:
    """No two sentences are the same, so none is answered from the cache."""
    vocabulary, chance = [word for word in " ".join(SAMPLE_SENTENCES["en"]).split() if word.isalpha()], random.Random(0)
    with path.open("w") as file:
        for number in range(words // SENTENCE_WORDS):
            file.write(f"\n\n# Chapter {number // CHAPTER_SENTENCES + 1}" * (number % CHAPTER_SENTENCES == 0))
            file.write(" " if number % PARAGRAPH_SENTENCES else "\n\n")
            file.write(" ".join(chance.choices(vocabulary, k=SENTENCE_WORDS)).capitalize() + ".")
    return path


def narrate(project: Project, book: Path, options: argparse.Namespace) -> str:
    """The command and its worker are each looked at ten times a second."""
    command = [
        sys.executable,
        "app.py",
        "--narrate",
        book,
        "--project",
        project.name,
        "--projects",
        project.folder.parent,
    ]
    command += ["--out", book.with_suffix(f".{options.format}"), "--speed", options.speed, "--json"]
    peaks: dict[str, int] = {}
    seconds: dict[int, float] = {}
    with book.with_suffix(".json").open("w+") as report:
        front = subprocess.Popen(command, stdout=report, stderr=subprocess.DEVNULL)
        while front.poll() is None:
            time.sleep(0.1)
            job = latest_job(project, ["narrate"])
            at_work = {job.activity.split()[0]: job.pid} if job and job.status == "running" else {}
            for name, pid in ({"command": front.pid} | at_work).items():
                with suppress(psutil.Error):
                    peaks[name] = max(peaks.get(name, 0), (process := psutil.Process(pid)).memory_info().rss // 10**6)
                    seconds[pid] = sum(process.cpu_times()[:2])
        report.seek(0)
        made = json.load(report)
    return (
        f"{made['seconds'] / 3600:.1f} hours, {made['spoken']:,} sentences spoken, "
        f"{sum(seconds.values()):.0f} s of processor time, peak MB {peaks}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--format", default="m4b")
    parser.add_argument("--words", type=int, nargs="*", default=[100_000])
    parser.add_argument("--seconds", default="5.4", help="of each sentence")
    parser.add_argument("--speed", default="1", help="which here shortens only the pauses")
    parser.add_argument("--no-correction", action="store_true")
    options = parser.parse_args()
    os.environ["STEADY_SECONDS"] = options.seconds
    with tempfile.TemporaryDirectory() as name:
        install_voice(folder := Path(name))
        for words in options.words:
            export_humming(project := Library(folder / "projects").create(str(words)))
            book = write_book(folder / f"{words}.md", words)
            print(f"{words:,} words: {narrate(project, book, options)}", flush=True)
            if not options.no_correction:
                book.write_text(book.read_text().replace(". ", " too. ", 1))
                print(f"With one sentence corrected: {narrate(project, book, options)}", flush=True)


if __name__ == "__main__":
    main()
