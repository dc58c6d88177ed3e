"""The voice prompt that a run speaks with, and those made by instant cloning."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from voicekiln.contract.recipe import Context
from voicekiln.dataset.clips import Clip
from voicekiln.errors import InputError, suggestion
from voicekiln.files import fingerprint
from voicekiln.progress import SILENT
from voicekiln.project.project import Project
from voicekiln.recipes.bark.sequences import MAX_CLIP_SECONDS, SpeechTokens
from voicekiln.recipes.bark.settings import NO_PROMPT, BarkSettings
from voicekiln.recipes.bark.token_files import read_prompt, write_prompt
from voicekiln.recipes.bark.tokens import BarkTokenizer, speech_tokens
from voicekiln.tokenizers.cache import clip_key, tokenize

CLONES = "exports/prompts"
IDEAL_SECONDS = 8.0  # Bark conditions on the last 7 s of a prompt


def run_prompt(context: Context[BarkSettings]) -> SpeechTokens:
    """Kept in the run's folder, so that speaking needs neither the tokenizer models nor the file it came from."""
    given = context.settings.prompt
    kept = context.folder / f"prompt-{fingerprint(given or sorted(map(clip_key, context.clips)))}.npz"
    if not kept.exists():
        write_prompt(kept, read_prompt(Path(given)) if given else _from_clips(context))
    return read_prompt(kept)


def cloned_prompt(project: Project, name: str) -> SpeechTokens:
    clones = {path.stem: path for path in project.path(CLONES).glob("[!.]*.npz")}
    wanted = name.removesuffix(".npz")
    if wanted not in clones:
        raise InputError(f'This project has no voice prompt "{name}". {suggestion(wanted, [*clones, NO_PROMPT])}')
    return read_prompt(clones[wanted])


def rank_prompt_clips(clips: Sequence[Clip]) -> list[Clip]:
    """A good prompt is the main speaker's, ends on a finished sentence and fills Bark's history window."""
    speakers = Counter(clip.speaker for clip in clips)

    def penalty(clip: Clip) -> tuple[int, float, str]:
        finished = (clip.text or "").rstrip("\"'”’»」").endswith((".", "!", "。", "！"))
        return -speakers[clip.speaker], abs(clip.seconds - IDEAL_SECONDS) + (0 if finished else 4), clip.audio

    return sorted((clip for clip in clips if clip.seconds <= MAX_CLIP_SECONDS), key=penalty)


def _from_clips(context: Context[BarkSettings]) -> SpeechTokens:
    tokenizer = BarkTokenizer(context)
    for clip in rank_prompt_clips(context.clips):
        for example in tokenize(context.project, tokenizer, [clip], SILENT).examples:
            return speech_tokens(example.tokens())
    raise InputError("No clip can serve as Bark's voice prompt. The Tokenize tab says what is wrong with each.")
