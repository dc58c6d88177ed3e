"""Instant cloning: a voice prompt from one clip, with no training."""

from pathlib import Path

from voicekiln.audio.encode import write_audio
from voicekiln.contract.recipe import Context, SynthesisOptions
from voicekiln.dataset.clips import Clip
from voicekiln.errors import InputError
from voicekiln.recipes.bark.prompts import CLONES
from voicekiln.recipes.bark.settings import BarkSettings
from voicekiln.recipes.bark.token_files import write_prompt
from voicekiln.recipes.bark.tokens import BarkTokenizer
from voicekiln.recipes.bark.voice import load_voice
from voicekiln.tokenizers.cache import Unusable

SAMPLE_TEXT = "This is how I sound, cloned from a single recording."
ADVISED_SECONDS = 5


def clone(context: Context[BarkSettings], clip: Clip) -> list[Path]:
    """The prompt and, if the base can be had, a sentence spoken with it."""
    tokenizer = BarkTokenizer(context)
    try:
        speech = tokenizer.speech(clip).aligned()
    except Unusable as reason:
        raise InputError(f"This clip cannot be a voice prompt. {reason}") from reason
    finally:
        tokenizer.release()
    prompt = write_prompt(context.project.path(f"{CLONES}/clip-{clip.id}.npz"), speech)
    context.progress.note(f'To use this clone with a trained Bark, give "{prompt.stem}" as the prompt in Listen.')
    if clip.seconds < ADVISED_SECONDS:
        context.progress.note("A clip of 5 to 12 s that ends on a finished sentence clones better.", warning=True)
    try:
        audio = load_voice(context, {}, speech).speak(
            context.settings.sample_text or SAMPLE_TEXT, SynthesisOptions(seed=0)
        )
    except InputError as error:
        context.progress.note(f"The prompt is saved, but there is no sample of it. {error}", warning=True)
        return [prompt]
    write_audio(prompt.with_suffix(".wav"), *audio)
    return [prompt, prompt.with_suffix(".wav")]
