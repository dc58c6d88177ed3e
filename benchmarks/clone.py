"""Clone voices with `--train`: the time of each phase, speed, peak memory and the product's own scores, in one table.

    python -m benchmarks.clone VOICE... [--minutes 10] [--audio-minutes 1 5] [--recipe piper] [--settings JSON...]
        [--forms clean memo clips] [--noises FILE_OR_FOLDER...] [--rooms FILE_OR_FOLDER...] [--judge COMMAND]

A VOICE is a folder of recordings; name a folder of voices as voices/*. The form "memo" is one m4a without text, in a
room and with noise at 15 dB, and "clips" is the same sound as clips with their true text. Voices take the noises and
the impulse responses in turn.
--judge is run with the clean recordings and the export as its last two arguments, and prints a JSON object of figures.
--beside-piper adds a row for Piper's own training step: the same medium base, clips, batches and wall time, on the CPU.
Models already downloaded and bases already prepared are used. Point VOICEKILN_CACHE at an empty folder to prepare anew.
"""

import argparse
import itertools
import json
import multiprocessing
import re
import shlex
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.memos import Place, write_memo
from tests.support.training import APP
from voicekiln.audio.decode import AUDIO_SUFFIXES
from voicekiln.contract.settings import overridden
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
    rates, seconds = (
        [value for stage in run.stages() for value in curve(run, stage, f"system/{name}")[1]]
        for name in ("audio_per_second", "seconds_per_step")
    )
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


def judged(command: str, recordings: Path, run: Run) -> Row:
    arguments = [*shlex.split(command), str(recordings), str(run.project.path(run.exports[0]))]
    printed = subprocess.run(arguments, stdout=subprocess.PIPE, text=True, check=True).stdout
    figures = json.loads(printed.strip().splitlines()[-1])
    return {f"judge's {name}": value for name, value in figures.items() if isinstance(value, int | float)}


def sound_files(paths: list[Path]) -> list[Path]:
    listed = (file for path in paths for file in (sorted(path.iterdir()) if path.is_dir() else [path]))
    return [file for file in listed if file.suffix.lower() in AUDIO_SUFFIXES]


def data_for(voice: Path, form: str, place: Place, minutes: float | None, stem: Path) -> Path:
    if form == "clean":
        return first_minutes(voice, minutes, Path(f"{stem}.jsonl")) if minutes else voice
    return write_memo(voice, place, Path(f"{stem}.m4a" if form == "memo" else f"{stem}.clips"), minutes)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("voices", type=Path, nargs="+")
    parser.add_argument("--minutes", type=float, nargs="+", default=[10])
    parser.add_argument("--audio-minutes", type=float, nargs="+", default=[None], help="use only this much of each")
    parser.add_argument("--language", default="en")
    parser.add_argument("--recipe", default="piper")
    parser.add_argument("--settings", type=json.loads, nargs="+", default=[{}], help="a run for each JSON object")
    parser.add_argument("--forms", nargs="+", choices=("clean", "memo", "clips"), default=["clean"])
    parser.add_argument("--noises", type=Path, nargs="+", default=[])
    parser.add_argument("--rooms", type=Path, nargs="+", default=[])
    parser.add_argument("--judge")
    parser.add_argument("--beside-piper", action="store_true")
    parser.add_argument("--projects", type=Path, help="keep the projects here")
    options = parser.parse_args()
    options.noises, options.rooms = sound_files(options.noises), sound_files(options.rooms)
    if options.forms != ["clean"] and not (options.noises or options.rooms):
        parser.error("a memo needs sound files in --noises or --rooms")
    return options


def measured_rows(options: argparse.Namespace, library: Library) -> Iterator[Row]:
    places = map(Place, itertools.cycle(options.noises or [None]), itertools.cycle(options.rooms or [None]))
    cases = list(itertools.product(options.forms, options.audio_minutes, options.minutes, enumerate(options.settings)))
    for (voice, place), (form, audio, minutes, (number, changes)) in itertools.product(
        zip(options.voices, places, strict=False), cases
    ):
        name = f"{voice.name}-{options.recipe}-{form}-{minutes:g}{f'-from-{audio:g}' if audio else ''}-{number}"
        data = data_for(voice.resolve(), form, place, audio, library.folder / name)
        spec = {"name": name, "data": [str(data)], "language": options.language, "recipe": options.recipe}
        spec["settings"] = overridden({"minutes": minutes}, changes)
        run, costs = train(library, spec)
        where = [] if form == "clean" else [file.stem for file in (place.noise, place.room) if file]
        row: Row = {"run": ", ".join([name, *where, str(run.settings.base)]), "steps": run.steps}
        row |= {"audio s/s": round(audio_per_second(run), 2)} | costs | scores(run, "base", "recommended", "real")
        yield row | (judged(options.judge, voice, run) if options.judge else {})
        if options.beside_piper:
            yield piper_row(library, run, spec)


def main() -> None:
    options = parse_options()
    with tempfile.TemporaryDirectory() as temporary:
        library = Library((options.projects or Path(temporary)).resolve())
        library.folder.mkdir(parents=True, exist_ok=True)
        columns: list[str] = []
        for row in measured_rows(options, library):  # printed as they come, since all of them can take hours
            if not columns:
                columns = list(row)
                print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
            print(f"| {' | '.join(str(row.get(name, '')) for name in columns)} |", flush=True)
    print("\nScores are of the base / the tuned voice / the recordings that it was trained on.")


if __name__ == "__main__":
    main()
