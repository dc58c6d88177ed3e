"""How long `--help` takes, and how long after launch the page answers and can be used.

python -m benchmarks.startup [--repeats 5]
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from playwright.sync_api import sync_playwright

from tests.browser.driving import APP, Server, start_chromium
from voicekiln.library.projects import Library


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    times = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        library, browser = Library(Path(folder, "projects")), start_chromium(playwright)
        library.create("ada")
        for _ in range(parser.parse_args().repeats):
            began = time.perf_counter()
            subprocess.run([sys.executable, APP, "--help"], check=True, capture_output=True)
            times["--help"].append(time.perf_counter() - began)

            with browser.new_page() as page:
                began = time.perf_counter()
                with Server(library, Path(folder, "server.log"), echo=False) as server:
                    assert b"Voicekiln" in build_opener(ProxyHandler({})).open(server.url).read()
                    times["launch to the page's HTML"].append(time.perf_counter() - began)
                    server.visit(page, "ada")
                    times["launch to a drawn project, in a browser with no cache"].append(time.perf_counter() - began)
    for name, seconds in times.items():
        print(f"{name}: median {statistics.median(seconds):.2f} s, worst {max(seconds):.2f} s")


if __name__ == "__main__":
    main()
