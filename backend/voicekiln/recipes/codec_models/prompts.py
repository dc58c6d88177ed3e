"""A user's recording as a voice prompt."""

from voicekiln.audio.levels import rms, sounding_span
from voicekiln.audio.types import Audio
from voicekiln.errors import InputError

MIN_PROMPT_S = 0.25
SILENT_RMS = 1e-4


def trim_prompt(prompt: Audio, seconds: float) -> Audio:
    """From where its sound begins."""
    start, end = sounding_span(*prompt)
    samples = prompt.samples[start:end][: round(seconds * prompt.rate)]
    if end - start < MIN_PROMPT_S * prompt.rate or rms(samples) < SILENT_RMS:
        raise InputError("The voice prompt is silent or too short. Give about 3 seconds of clear speech, or none.")
    return Audio(samples, prompt.rate)
