"""How many planted faults the checks find: python benchmarks/dataset_faults.py VOICE OTHER_SPEAKERS NOISES

VOICE and OTHER_SPEAKERS are datasets with text, and NOISES is a folder of recordings. A copy of VOICE gets 10 swapped
transcripts, 10 clips by other speakers, 10 clipped clips and 10 noisy ones.
"""

import argparse
import json
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from voicekiln.audio.decode import read_audio
from voicekiln.audio.encode import write_audio
from voicekiln.audio.levels import amplify, rms
from voicekiln.dataset.editor.ljspeech import metadata_line
from voicekiln.dataset.import_options import ImportChoices
from voicekiln.dataset.ingest.prepare import inspect, prepare
from voicekiln.library.projects import Library
from voicekiln.progress import SILENT
from voicekiln.project.project import Project
from voicekiln.workflows.dataset_jobs import check

EACH = 10
FLAG_FOR = {"swapped": "text", "stranger": "voice", "clipped": "clipping", "noisy": "noise"}


def plant(arguments: argparse.Namespace, folder: Path) -> None:
    """Each clip's name begins with its fault. Strangers lose their own rate and level, which would betray them."""
    random = np.random.default_rng(arguments.seed)
    clips = inspect(arguments.voice)["clips"][: arguments.clips]
    strangers = [clip for clip in inspect(arguments.others)["clips"] if "to_be_sliced" not in clip]
    strangers = [strangers[index] for index in random.choice(len(strangers), EACH, replace=False)]
    noises = sorted(arguments.noises.iterdir())
    chosen = random.choice(len(clips), (len(FLAG_FOR), EACH), replace=False)
    faults = {
        index: (fault, place) for fault, row in zip(FLAG_FOR, chosen, strict=True) for place, index in enumerate(row)
    }
    lines = []
    for index, clip in enumerate(clips):
        (samples, rate), text = read_audio(clip["audio"]), clip["text"]
        fault, place = faults.get(index, ("clean", 0))
        if fault == "swapped":
            text = clips[chosen[0][place ^ 1]]["text"]
        elif fault == "stranger":
            voice, text = read_audio(strangers[place]["audio"], rate)[0], strangers[place]["text"]
            samples = amplify(voice, rms(samples) / rms(voice))
        elif fault == "clipped":  # driven 6 to 18 dB past the limit, and every other one turned down again
            peak = np.abs(samples).max()
            samples = np.clip(samples / peak * 10 ** (random.uniform(6, 18) / 20), -1, 1) * (peak if place % 2 else 1)
        elif fault == "noisy":  # 5 to 15 dB under the clip
            noise = read_audio(noises[place % len(noises)], rate)[0]
            noise = np.resize(np.roll(noise, random.integers(len(noise))), len(samples))
            samples = amplify(samples + noise * rms(samples) / rms(noise) / 10 ** (random.uniform(5, 15) / 20), 1)
        write_audio(folder / f"{fault}_{index}.wav", samples, rate, durable=False)
        lines.append(metadata_line(f"{fault}_{index}", text))
    (folder / "metadata.csv").write_text("".join(lines), encoding="utf-8")


def report(project: Project) -> None:
    total: Counter[str] = Counter()
    flagged: Counter[str] = Counter()
    rightly: Counter[str] = Counter()
    for row in project.query("SELECT name, flags FROM current_clips"):
        fault, flags = row["name"].split("_")[0], json.loads(row["flags"])
        total[fault] += 1
        flagged[fault] += bool(flags)
        rightly[fault] += FLAG_FOR.get(fault) in flags
    for fault in FLAG_FOR:
        print(f"  {fault}: {flagged[fault]} of {total[fault]} flagged, {rightly[fault]} for that very fault")
    print(
        f"  clean: {flagged['clean']} of {total['clean']} flagged ({flagged['clean'] / total['clean']:.1%})", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("voice", "others", "noises"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--clips", type=int, help="use only the first so many")
    parser.add_argument("--no-models", action="store_true")
    parser.add_argument("--projects", type=Path, help="keep the project here, to look at it in the page")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        plant(arguments, data := Path(scratch, "data"))
        library, name = (
            Library(arguments.projects or Path(scratch, "projects")),
            f"{arguments.voice.name}-{arguments.seed}",
        )
        project = library.open(name) if library.exists(name) else library.create(name)
        prepare(project, [(data, ImportChoices())], transcribe=False)
        print("After the import:")
        report(project)
        if not arguments.no_models:
            check(project, SILENT)
            print("After the checks that need a model:")
            report(project)


if __name__ == "__main__":
    main()
