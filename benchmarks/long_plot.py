"""How long the Train tab takes to draw a chart of a very long run, from the click to the drawn curve.

    python -m benchmarks.long_plot [--steps 1000000]

The run is made up: three metrics logged at every step, and a validation at every thousandth.
"""

import argparse
import json
import random
import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.browser.driving import Server, start_chromium
from voicekiln.library.projects import Library
from voicekiln.project.project import Project
from voicekiln.runs.history import add_metrics
from voicekiln.runs.records import Run, add_run
from voicekiln_ui import plots

METRICS = ("train/loss", "system/gradient_norm", "system/learning_rate")
DRAWN = """([title, steps]) => {
    const plot = document.querySelector('#run-curves .js-plotly-plot');
    return plot?.querySelector('.ytitle')?.textContent === title && plot.data[0].x.at(-1) === steps;
}"""


def long_run(project: Project, steps: int) -> Run:
    columns = {"recipe": "piper", "language": "en", "data": "", "requested": {}, "settings": {"steps": steps}}
    run = add_run(project, {"train": [], "validation": []}, **columns)
    for name, every in [*((name, 1) for name in METRICS), ("validation/loss", 1000)]:
        add_metrics(
            run, (("main", name, step, step**-0.1 + random.random() / 20) for step in range(1, steps + 1, every))
        )
    return run.update(steps=steps, stage="main", trained=True, finished=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1_000_000)
    steps = parser.parse_args().steps
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        library = Library(Path(folder, "projects"))
        run = long_run(library.create("long"), steps)
        began = time.perf_counter()
        figure = json.dumps(plots.curves(run, "main", "loss"))
        print(f"The figure of {steps:,} steps: {time.perf_counter() - began:.3f} s, {len(figure) / 1000:.0f} kB")

        with Server(library, Path(folder, "server.log"), echo=False) as server:
            page, times = start_chromium(playwright).new_page(), []
            server.visit(page, "long", "train")
            page.wait_for_function(DRAWN, arg=["Loss", steps])
            for title in ["Gradient norm", "Learning rate", "Loss"] * 3:
                page.get_by_label("Chart", exact=True).click()
                option = page.get_by_role("option", name=title)
                option.hover()
                began = time.perf_counter()
                option.click()
                page.wait_for_function(DRAWN, arg=[title, steps])
                times.append(time.perf_counter() - began)
        print(f"Click to drawn chart: median {statistics.median(times):.2f} s, worst {max(times):.2f} s")


if __name__ == "__main__":
    main()
