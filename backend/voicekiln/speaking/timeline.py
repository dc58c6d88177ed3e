"""One sentence over the course of training."""

from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.contract.registry import get_recipe
from voicekiln.errors import InputError
from voicekiln.runs.history import Sample, samples
from voicekiln.runs.records import Run
from voicekiln.speaking.client import SynthesisClient
from voicekiln.speaking.voices import NamedVoice, part_label, trained_voices


def moments(run: Run, text: str) -> list[str]:
    """The labels of the places to stop at, in the order of training."""
    if _speaks(run, text):
        return [part_label(voice.name) for voice in _voices(run)]
    return [part_label(f"{run.id}/{sample.stage}/step-{sample.step}") for sample in _samples(run)]


def sound_at(run: Run, speaker: SynthesisClient, text: str, index: int) -> str:
    """The kept checkpoints say `text`. Without one, the samples made in training serve, which outlive checkpoints."""
    if _speaks(run, text):
        return speaker.say(_voices(run)[index], text, SynthesisOptions(seed=0), opening_only=True).audio
    if not (made := _samples(run)):
        remedy = "Type a sentence for its versions to say." if _speaks(run, "any") else "Try its versions above."
        raise InputError(f"{run.id} made no samples while it trained. {remedy}")
    return made[index].audio


def _speaks(run: Run, text: str) -> bool:
    return bool(text.strip()) and get_recipe(run.recipe).kind.takes_text


def _voices(run: Run) -> list[NamedVoice]:
    return [NamedVoice(run, "base"), *trained_voices(run)]


def _samples(run: Run) -> list[Sample]:
    """A recipe may make several kinds at each step; the first that it names is its main one."""
    first_of_step: dict[tuple[str, int], Sample] = {}
    for sample in samples(run):
        first_of_step.setdefault((sample.stage, sample.step), sample)
    return list(first_of_step.values())
