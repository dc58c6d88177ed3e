"""Check Bark from end to end with real weights, on a machine that has them or can download them.

    python benchmarks/bark_check.py RECORDINGS [--base suno/bark-small] [--steps 200] [--settings '{"method": "qlora"}']

RECORDINGS is anything that Voicekiln imports: a few minutes of one speaker, with transcripts. The check trains all
three stages, exports every format, and has Whisper listen at each point where a wrong layout or a misread file
would turn speech into noise. It exits 1 if any line fails, and leaves the audio in --out to be heard.
"""

import argparse
import json
import math
import sys
from pathlib import Path
from statistics import fmean

from voicekiln.audio.decode import read_audio, resample
from voicekiln.audio.encode import write_audio
from voicekiln.audio.types import SCORING_RATE, Audio
from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.dataset.import_options import ImportChoices
from voicekiln.dataset.ingest.prepare import prepare
from voicekiln.devices import choose_device
from voicekiln.errors import InputError
from voicekiln.library.projects import Library
from voicekiln.progress import SILENT, Progress
from voicekiln.recipes.bark.generation import Generator
from voicekiln.recipes.bark.recipe import BarkRecipe
from voicekiln.recipes.bark.sequences import CODEBOOK_SIZE, SEMANTIC_VOCABULARY
from voicekiln.recipes.bark.settings import STAGES, BarkOptions
from voicekiln.recipes.bark.tokens import speech_tokens
from voicekiln.runs.contexts import context_of
from voicekiln.runs.history import curve
from voicekiln.runs.plan import Request, plan_run
from voicekiln.runs.records import get_run
from voicekiln.scoring.intelligibility import WerScorer
from voicekiln.tokenizers.cache import tokenize
from voicekiln.tokenizers.encodec import SAMPLE_RATE
from voicekiln.workflows.train import train_run

BARK = BarkRecipe()
CLIPS_HEARD = 3
MOST_ADDED_ERRORS = 0.35  # Bark drops or adds the odd word; noise scores about 1


class Notes(Progress):
    def note(self, text, *, warning=False):
        print(f"     {text}", flush=True)


def train(options):
    library = Library(options.out)
    project = library.open("check") if library.exists("check") else library.create("check")
    prepare(project, [(options.recordings.resolve(), ImportChoices())], Notes())
    formats = ["merged", "suno", "serp"] + ["adapters"] * (options.settings.get("method") != "full")
    values = {"base": options.base, "steps": options.steps, "score": False, "export_formats": formats}
    plan = plan_run(project, Request(BARK.name, values | options.settings))
    run = plan.earlier_run() or plan.record()
    train_run(project, Notes(), run.id)
    return get_run(project, run.id)


def losses(run):
    for stage in run.stages():
        before, *later = curve(run, stage, "validation/loss")[1]
        chance = math.log(SEMANTIC_VOCABULARY if stage == STAGES[0] else CODEBOOK_SIZE)
        yield before < 0.9 * chance, f"{stage}: the base's loss is {before:.2f}, where guessing gives {chance:.2f}"
        yield min(later) < before, f"{stage}: training takes the held-out loss to {min(later):.2f}"


def recordings_of(run, context, examples):
    """(what it is, one sound for each example), from the real recordings to the last export."""
    yield "the recordings", [read_audio(run.project.path(each.clip.audio)) for each in examples]

    def said_by(voice):
        return [voice.speak(each.clip.text, SynthesisOptions(seed=0)) for each in examples]

    base, speeches = BARK.voice(context, {}), [speech_tokens(each.tokens()) for each in examples]
    yield "their codes, decoded", [Audio(base.codec.decode(speech.codes), SAMPLE_RATE) for speech in speeches]
    generator, models = Generator(BarkOptions(), base.token_limit, base.prompt), base.models
    codes = [generator.fine(models["fine"], generator.coarse(models["coarse"], each.semantic)) for each in speeches]
    yield "their semantic tokens, spoken", [Audio(base.codec.decode(each), SAMPLE_RATE) for each in codes]
    yield "the instant clone", said_by(base)
    del base, models
    for path in map(run.project.path, run.exports):
        if path.is_dir():
            yield f"the export {path.name}", said_by(BARK.load_export(context, [path]))


def words(run, out):
    context = context_of(run, SILENT, choose_device())
    clips = (run.snapshot()["validation"] + list(context.clips))[:CLIPS_HEARD]
    examples = tokenize(run.project, BARK.tokenizer(context), clips, SILENT).examples
    whisper, rates = WerScorer(run.language, SILENT, context.device), []
    for what, sounds in recordings_of(run, context, examples):
        for index, sound in enumerate(sounds):
            write_audio(out / "heard" / f"{what} {index}.wav", *sound)
        heard = whisper.hear([resample(*sound, SCORING_RATE) for sound in sounds])
        rates.append(fmean(map(whisper.error_rate, [each.clip.text for each in examples], heard)))
        limit = MOST_ADDED_ERRORS + min(rates[0], MOST_ADDED_ERRORS)
        yield rates[-1] <= limit, f"{what}: word error rate {rates[-1]:.0%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("--base")
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--settings", type=json.loads, default={})
    parser.add_argument("--out", type=Path, default=Path("projects/.bark-check"))
    options = parser.parse_args()
    failures = 0
    try:
        run = train(options)
        for checks in (losses(run), words(run, options.out)):
            for passed, line in checks:
                failures += not passed
                print("ok  " if passed else "FAIL", line, flush=True)
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
