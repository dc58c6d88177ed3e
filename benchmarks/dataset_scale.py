"""Time and memory of importing and checking hours of speech: python benchmarks/dataset_scale.py VOICE --hours 1

VOICE is a dataset with text. Its clips, each time at another speed, become 1,200 clips an hour, and also one file.
Each import runs in a process of its own. Whisper and the other checks that need a model are left out.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile

from voicekiln.audio.decode import read_audio, resample
from voicekiln.audio.levels import amplify
from voicekiln.dataset.checks.health import verdict
from voicekiln.dataset.editor.edits import set_text
from voicekiln.dataset.editor.ljspeech import metadata_line
from voicekiln.dataset.editor.table import page_of_clips
from voicekiln.dataset.import_options import ImportChoices
from voicekiln.dataset.ingest.prepare import inspect, prepare
from voicekiln.library.projects import Library

CLIPS_PER_HOUR = 1200


def make(voice: Path, hours: float, rate: int, folder: Path, single: bool) -> None:
    clips = inspect(voice)["clips"]
    sounds = [amplify(read_audio(clip["audio"], rate)[0], 0.9) for clip in clips]
    number = round(hours * CLIPS_PER_HOUR)
    mean_speed = np.mean([len(sound) for sound in sounds]) / rate / (3600 / CLIPS_PER_HOUR)
    speeds = mean_speed * np.random.default_rng(0).uniform(0.9, 1.1, number)
    varied = (resample(sounds[i % len(sounds)], round(rate * speed), rate) for i, speed in enumerate(speeds))
    folder.mkdir()
    if single:
        with soundfile.SoundFile(folder / "talk.wav", "w", rate, 1, format="RF64") as file:
            for samples in varied:
                file.write(samples)
        return
    for index, samples in enumerate(varied):
        soundfile.write(folder / f"clip{index}.wav", samples, rate)
    lines = (metadata_line(f"clip{index}", clips[index % len(clips)]["text"]) for index in range(number))
    (folder / "metadata.csv").write_text("".join(lines), encoding="utf-8")


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def measure(folder: Path) -> None:
    project = Library(folder.with_name("projects")).create("scale")
    import_s = timed(lambda: prepare(project, [(folder, ImportChoices())], transcribe=False))
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    page = page_of_clips(project)
    views = [("all", "", 1), ("all", "", page.pages), ("all", "the", 2), ("flagged", "", 1), ("flag:noise", "", 1)]
    table_s = max(timed(lambda view=view: page_of_clips(project, *view)) for view in views)
    edit_s = max(timed(lambda text=text: set_text(project, page.clips[0].id, text)) for text in ("One.", "Two."))
    verdict_s = timed(lambda: verdict(project))
    print(
        f"{page.total:,} clips: import {import_s:.1f} s ({time.process_time():.0f} s of CPU in all), {peak_mb:.0f} MB; "
        f"slowest page {table_s:.2f} s, edit {edit_s:.2f} s, verdict {verdict_s:.2f} s",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voice", type=Path)
    parser.add_argument("--hours", type=float, default=1)
    parser.add_argument("--rate", type=int, default=22050)
    parser.add_argument("--only", choices=["clips", "single"])
    arguments = parser.parse_args()
    for form in [arguments.only] if arguments.only else ["clips", "single"]:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "data")
            print(f"{arguments.hours:g} h as {form}: ", end="", flush=True)
            making = (arguments.voice, arguments.hours, arguments.rate, folder, form == "single")
            for target, given in [(make, making), (measure, (folder,))]:
                process = multiprocessing.get_context("spawn").Process(target=target, args=given)
                process.start()
                process.join()


if __name__ == "__main__":
    main()
