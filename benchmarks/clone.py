"""Clone a voice with `--train`, and report the time of each phase, the peak memory and the product's own scores.

    python -m benchmarks.clone RECORDINGS... [--minutes 10] [--projects DIR]

Models already downloaded and bases already prepared are used. Point VOICEKILN_CACHE at an empty folder to prepare anew.
"""

import argparse
import json
import re
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.training import APP
from voicekiln.jobs.queue import active_jobs
from voicekiln.project.library import Library

PHASES = {
    "prepare base": r"Preparing the base",
    "train": r"Training|Measuring the voice",
    "score": r"Scor",
    "export": r"Export|Checking the export",
}


def memory_bytes(process: psutil.Process) -> int:
    total = 0
    with suppress(psutil.Error):
        for member in [process, *process.children(recursive=True)]:
            total += member.memory_info().rss
    return total


def clone(recordings: Path, minutes: float, library: Library) -> dict[str, object]:
    name = f"{recordings.name}-{minutes:g}"
    spec = library.folder / f"{name}.json"
    spec.write_text(json.dumps({"name": name, "data": [str(recordings)], "settings": {"minutes": minutes}}))
    command = [*APP, "--train", str(spec), "--projects", str(library.folder), "--json"]
    seconds: Counter[str] = Counter()
    began = looked_at = time.monotonic()
    front, peak, phase = psutil.Popen(command, stdout=subprocess.PIPE), 0, "other"
    while front.poll() is None:
        time.sleep(0.5)
        for job in active_jobs(library.open(name)) if library.exists(name) else []:
            unnamed = phase if phase in ("score", "export") else "other"  # they load models under many names
            phase = next((each for each, words in PHASES.items() if re.match(words, job.activity)), unnamed)
        seconds[phase] += time.monotonic() - looked_at
        looked_at, peak = time.monotonic(), max(peak, memory_bytes(front))
    report = json.loads(front.stdout.read())
    if front.returncode:
        raise SystemExit(report.get("error", report["status"]))
    row = {"voice": name, "base": report["base"], "steps": report["steps"], "total s": round(looked_at - began)}
    row |= {f"{each} s": round(seconds[each]) for each in (*PHASES, "other")} | {"peak GB": round(peak / 1e9, 2)}
    for score in ("likeness", "wer", "quality"):
        values = [(report["scores"].get(who) or {}).get(score) for who in ("base", "recommended")]
        row[f"{score} (base, tuned)"] = ", ".join("none" if value is None else f"{value:.3f}" for value in values)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path, nargs="+")
    parser.add_argument("--minutes", type=float, nargs="+", default=[10])
    parser.add_argument("--projects", type=Path, help="keep the projects here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        library = Library((options.projects or Path(temporary)).resolve())
        library.folder.mkdir(parents=True, exist_ok=True)
        rows = [clone(each.resolve(), minutes, library) for each in options.recordings for minutes in options.minutes]
    for cells in (rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)):
        print(f"| {' | '.join(map(str, cells))} |")


if __name__ == "__main__":
    main()
