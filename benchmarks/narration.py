"""A long narration's memory, and what a kill costs: `python -m benchmarks.narration [--format flac]`.

The voice is the tests' humming one, so that a novel takes minutes and no model's memory hides the narration's own.
"""

import argparse
import os
import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

import voicekiln
from tests.serving.running import export_humming
from voicekiln.jobs.queue import latest_job
from voicekiln.library.projects import Library
from voicekiln.narration.records import TAKES
from voicekiln.project.project import Project
from voicekiln.text.samples import SAMPLE_SENTENCES

SENTENCE_WORDS, PARAGRAPH_SENTENCES, CHAPTER_SENTENCES = 16, 5, 200


def install_humming(folder: Path) -> None:
    (record := folder / "humming-1.dist-info").mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: humming\nVersion: 1\n")
    (record / "entry_points.txt").write_text("[voicekiln.recipes]\nhumming = tests.scoring.humming:HummingRecipe\n")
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


def narrate(project: Project, book: Path, suffix: str, kill_at: int | None = None) -> dict:
    """The report, with the worker's peak memory in each activity. If it was killed, only how far it had got."""
    peaks: dict[str, int] = {}
    with ThreadPoolExecutor() as pool:
        out = book.with_suffix(suffix)
        work = pool.submit(voicekiln.narrate, book, project.name, out, projects=project.folder.parent)
        while not work.done():
            time.sleep(0.1)
            if (job := latest_job(project, ["narrate"])) and job.status == "running":
                with suppress(psutil.Error):
                    worker, activity = psutil.Process(job.pid), job.activity.split()[0]
                    peaks[activity] = max(peaks.get(activity, 0), worker.memory_info().rss // 10**6)
                    if kill_at and job.done >= kill_at:
                        worker.kill()
                        return {"kept": len(list(project.path(TAKES).glob("[!.]*"))), "reported": job.done}
    return work.result() | {"peaks": peaks}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--format", default="m4b")
    parser.add_argument("--words", type=int, nargs="*", default=[10_000, 100_000])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        install_humming(folder := Path(name))
        library, suffix = Library(folder / "projects"), f".{options.format}"
        for words in options.words:
            export_humming(project := library.create(str(words)))
            made = narrate(project, write_book(folder / f"{words}.md", words), suffix)
            print(
                f"{words:,} words, {made['seconds'] / 3600:.1f} hours: peak MB by activity {made['peaks']}", flush=True
            )
        export_humming(project := library.create("killed"))
        book = write_book(folder / "killed.md", 10_000)
        killed, resumed = narrate(project, book, suffix, kill_at=300), narrate(project, book, suffix)
        print(f"Killed with {killed['reported']:.0f} sentences reported as done and {killed['kept']} kept.")
        print(f"The rerun spoke {resumed['spoken']} of {resumed['sentences']}.")


if __name__ == "__main__":
    main()
