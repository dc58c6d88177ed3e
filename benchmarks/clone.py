"""Clone voices with `--train`: the time of each phase, speed, peak memory and the product's own scores, in one table.

    python -m benchmarks.clone RECORDINGS... [--minutes 10] [--audio-minutes 1 5] [--language de] [--beside-piper]

--beside-piper adds a row for Piper's own training step: the same medium base, clips, batches and wall time, on the CPU.
Models already downloaded and bases already prepared are used. Point VOICEKILN_CACHE at an empty folder to prepare anew.
"""

import argparse
import itertools
import json
import multiprocessing
import re
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.training import APP
from voicekiln.jobs.queue import active_jobs
from voicekiln.library.projects import Library
from voicekiln.runs.history import curve
from voicekiln.runs.records import Run, get_run

PHASES = {
    "prepare base": r"Preparing the base",
    "train": r"Training|Measuring where",
    "score": r"Scor",
    "export": r"Export|Checking the export",
}
SCORES = ("likeness", "wer", "quality")

Row = dict[str, object]


def memory_bytes(process: psutil.Process) -> int:
    total = 0
    with suppress(psutil.Error):
        for member in [process, *process.children(recursive=True)]:
            total += member.memory_info().rss
    return total


def first_minutes(recordings: Path, minutes: float, manifest: Path) -> Path:
    found = subprocess.run([*APP, "--inspect", str(recordings), "--json"], capture_output=True, check=True)
    clips = json.loads(found.stdout)["clips"]
    ends = itertools.accumulate(clip["seconds"] for clip in clips)
    kept = [clip for clip, end in zip(clips, ends, strict=True) if end <= 60 * minutes]
    manifest.write_text("".join(json.dumps({"audio": clip["audio"], "text": clip["text"]}) + "\n" for clip in kept))
    return manifest


def train(library: Library, spec: dict) -> tuple[Run, Row]:
    """The run, and its times and memory."""
    name, path = spec["name"], library.folder / f"{spec['name']}.json"
    path.write_text(json.dumps(spec))
    command = [*APP, "--train", str(path), "--projects", str(library.folder), "--json"]
    seconds: Counter[str] = Counter()
    looked_at = time.monotonic()
    with tempfile.TemporaryFile() as output:
        front, peak, phase = psutil.Popen(command, stdout=output), 0, "other"
        while front.poll() is None:
            time.sleep(1)
            for job in active_jobs(library.open(name)) if library.exists(name) else []:
                unnamed = phase if phase in ("score", "export") else "other"  # they load models under many names
                phase = next((each for each, words in PHASES.items() if re.match(words, job.activity)), unnamed)
            seconds[phase] += time.monotonic() - looked_at
            looked_at, peak = time.monotonic(), max(peak, memory_bytes(front))
        output.seek(0)
        report = json.load(output)
    if front.returncode:
        raise SystemExit(report.get("error", report["status"]))
    row: Row = {f"{each} s": round(seconds[each]) for each in (*PHASES, "other")}
    return get_run(library.open(name), report["run"]), row | {"peak GB": round(peak / 1e9, 2)}


def scores(run: Run, *voices: str) -> Row:
    def shown(voice: str, score: str) -> str:
        value = (run.scores.get(voice) or {}).get(score)
        return "none" if value is None else f"{value:.3f}"

    return {score: " / ".join(shown(voice, score) for voice in voices) for score in SCORES}


def audio_per_second(run: Run) -> float:
    rates, seconds = (curve(run, "main", f"system/{name}")[1] for name in ("audio_per_second", "seconds_per_step"))
    return statistics.fmean(rates, seconds)


def piper_row(library: Library, run: Run, spec: dict) -> Row:
    from benchmarks.piper_own import train_like

    voice = library.folder / f"{spec['name']}-piper.onnx"
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:  # which gives its memory back
        steps, speed = pool.submit(train_like, run, voice).result()
    # It is scored as the base of a run that learns nothing, and so on the same sentences by the same models.
    idle = {"base": str(voice), "steps": 1, "learning_rate": 0, "preparation_steps": 1}
    scored, _ = train(library, spec | {"settings": idle})
    return {"run": "Piper's own step", "steps": steps, "audio s/s": round(speed, 2)} | scores(scored, "base")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recordings", type=Path, nargs="+")
    parser.add_argument("--minutes", type=float, nargs="+", default=[10])
    parser.add_argument("--audio-minutes", type=float, nargs="+", default=[None], help="use only this much of each")
    parser.add_argument("--language", default="en")
    parser.add_argument("--beside-piper", action="store_true")
    parser.add_argument("--projects", type=Path, help="keep the projects here")
    options = parser.parse_args()
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as temporary:
        library = Library((options.projects or Path(temporary)).resolve())
        library.folder.mkdir(parents=True, exist_ok=True)
        for recordings, audio, minutes in itertools.product(options.recordings, options.audio_minutes, options.minutes):
            name, data = f"{recordings.name}-{minutes:g}", recordings.resolve()
            if audio:
                name += f"-from-{audio:g}"
                data = first_minutes(data, audio, library.folder / f"{name}.jsonl")
            spec = {"name": name, "data": [str(data)], "language": options.language, "settings": {"minutes": minutes}}
            run, costs = train(library, spec)
            speed = {"steps": run.steps, "audio s/s": round(audio_per_second(run), 2)}
            rows.append({"run": f"{name}, {run.settings.base}"} | speed | costs)
            rows[-1] |= scores(run, "base", "recommended", "real")
            if options.beside_piper:
                rows.append(piper_row(library, run, spec))
    columns = list(rows[0])
    for cells in (columns, ["---"] * len(columns), *([row.get(name, "") for name in columns] for row in rows)):
        print(f"| {' | '.join(map(str, cells))} |")
    print("\nScores are of the base / the tuned voice / the recordings.")


if __name__ == "__main__":
    main()
