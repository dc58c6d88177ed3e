"""The processor time that an open, untouched page takes while it shows a run.

    python -m benchmarks.page_cost [--minutes 3]

The run trains nothing: it only records a step a second, as a real one does. So the figure holds on a busy machine.
"""

import argparse
import math
import tempfile
import time
from pathlib import Path

import psutil
from playwright.sync_api import sync_playwright

from tests.browser.driving import Server, start_chromium
from tests.support.jobs import at_work
from tests.support.recordings import write_recordings
from voicekiln.dataset.import_options import ImportChoices
from voicekiln.dataset.ingest.prepare import prepare
from voicekiln.library.projects import Library
from voicekiln.progress import SILENT
from voicekiln.runs.history import add_metrics
from voicekiln.runs.plan import Request, plan_run
from voicekiln.runs.records import Run

STEPS = 3600
SETTLING_S = 30  # until the page has loaded and finds itself untouched


def record_steps(run: Run, steps: range) -> None:
    for step in steps:
        rows = [("main", "train/loss", step, 1 / step**0.2 + math.sin(step) / 50)]
        add_metrics(run, rows, stage="main", steps=step, fraction=step / STEPS, seconds_left=STEPS - step)
        time.sleep(1)


def cpu_seconds(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes if process.is_running())


def measure(folder: Path, seconds: int) -> None:
    library = Library(folder / "projects")
    project = library.create("ada")
    prepare(project, [(write_recordings(folder / "recordings"), ImportChoices())], SILENT)
    run = plan_run(project, Request("piper", {"steps": STEPS})).record()
    with (
        at_work(project, "train") as job_id,
        Server(library, folder / "server.log", echo=False) as server,
        sync_playwright() as playwright,
    ):
        run.attach(job_id)
        page = start_chromium(playwright).new_page()
        server.visit(page, project.name, "train")
        record_steps(run, range(1, SETTLING_S))
        page.locator("#run-curves .scatterlayer .trace").first.wait_for(state="attached")
        parts = {
            "Server": [psutil.Process(server.process.pid)],
            "Browser": [each for each in psutil.Process().children(recursive=True) if "chrom" in each.name()],
        }
        before = {name: cpu_seconds(processes) for name, processes in parts.items()}
        began = time.monotonic()
        record_steps(run, range(SETTLING_S, SETTLING_S + seconds))
        for name, processes in parts.items():
            share = (cpu_seconds(processes) - before[name]) / (time.monotonic() - began)
            print(f"{name}: {60 * share:.2f} s a minute, {share:.1%} of one core")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=int, default=3)
    with tempfile.TemporaryDirectory() as folder:
        measure(Path(folder), 60 * parser.parse_args().minutes)


if __name__ == "__main__":
    main()
