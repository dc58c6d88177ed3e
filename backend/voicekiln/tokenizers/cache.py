"""Clips turned into a recipe's tokens, kept by content so that each is made once."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save_file

from voicekiln.audio.decode import UnreadableAudio
from voicekiln.audio.types import Audio
from voicekiln.dataset.clips import Clip
from voicekiln.files import fingerprint, replacing
from voicekiln.memory import release_memory
from voicekiln.progress import Progress
from voicekiln.project.project import Project
from voicekiln.threads import threaded_map

Tokens = dict[str, np.ndarray]


class Unusable(Exception):
    """This recipe cannot train on the clip. The message says why, and what would mend it."""


class TextMismatch(Unusable):
    """The clip's text is not what is said."""


@dataclass(frozen=True)
class Overlay:
    """Drawn on the spectrogram of a preview's `decoded`."""

    frame_s: float
    curves: dict[str, list[float]]  # by label; one or two
    marks: list[tuple[float, str]]  # the second at which each symbol begins


@dataclass(frozen=True)
class Preview:
    """A clip's tokens, for a person to look at and listen to."""

    text: dict[str, str] = field(default_factory=dict)  # such as {"Phonemes": "həlˈoʊ"}
    decoded: Audio | None = None
    caption: str = "Its tokens, turned back into sound"  # what `decoded` is
    overlay: Overlay | None = None


def opening(tokens: Sequence[int], shown: int = 40) -> str:
    return " ".join(map(str, tokens[:shown])) + (f" … ({len(tokens)} in all)" if len(tokens) > shown else "")


class Tokenizer(ABC):
    identity: str  # a `fingerprint` of all that the tokens depend on, apart from the clip
    models: tuple[str, ...] = ()  # the cached properties that load one

    @abstractmethod
    def encode(self, clip: Clip) -> Tokens:
        """Raises Unusable to skip the clip, or InputError if no clip could succeed."""

    @abstractmethod
    def preview(self, clip: Clip, tokens: Tokens) -> Preview: ...

    def threads(self) -> AbstractContextManager[int]:
        """Within it, so many threads may `encode` at once."""
        return nullcontext(1)

    def release(self) -> None:
        """Free any models, to leave the memory for training."""
        loaded = vars(self).keys() & self.models
        for name in loaded:
            delattr(self, name)
        if loaded:
            release_memory()


@dataclass(frozen=True)
class Example:
    clip: Clip
    path: Path

    def tokens(self) -> Tokens:
        return load_file(self.path)


@dataclass(frozen=True)
class Tokenized:
    examples: list[Example]
    skipped: list[tuple[Clip, str]]  # with the reason
    newly_encoded: int
    mismatched: int  # of those skipped


def clip_key(clip: Clip) -> str:
    """Audio files are named by their content, so this changes exactly when the clip does."""
    return fingerprint(clip.audio, clip.text, clip.extras)


def tokenize(project: Project, tokenizer: Tokenizer, clips: Sequence[Clip], progress: Progress) -> Tokenized:
    folder = project.path(f"tokens/{tokenizer.identity}")
    examples = [Example(clip, folder / f"{clip_key(clip)}.safetensors") for clip in clips]
    missing = [each for each in examples if not _is_whole(each.path)]
    refusals = {}
    try:
        with (
            tokenizer.threads() if missing else nullcontext(1) as threads,
            closing(threaded_map(partial(_store_tokens, project, tokenizer), missing, threads)) as outcomes,
        ):
            for example, refusal in zip(progress.each("Tokenizing clips", missing), outcomes, strict=True):
                if refusal:
                    refusals[example] = refusal
    finally:
        tokenizer.release()
    skipped = [(each.clip, refusals[each]) for each in missing if each in refusals]
    return Tokenized(
        [each for each in examples if each not in refusals],
        [(clip, str(refusal)) for clip, refusal in skipped],
        newly_encoded=len(missing) - len(skipped),
        mismatched=sum(isinstance(refusal, TextMismatch) for _, refusal in skipped),
    )


def _store_tokens(project: Project, tokenizer: Tokenizer, example: Example) -> Unusable | None:
    try:
        _check_stored_audio(project, example.clip)
        tokens = tokenizer.encode(example.clip)
    except UnreadableAudio as error:
        return Unusable(f"Its stored audio {error.problem}. Import the recording again.")
    except Unusable as refusal:
        return type(refusal)(str(refusal))  # without its traceback, which would keep the models in memory
    with replacing(example.path, durable=False) as file:
        save_file({name: np.ascontiguousarray(array) for name, array in tokens.items()}, file)
    return None


def _check_stored_audio(project: Project, clip: Clip) -> None:
    """A file that was cut short still decodes, and would be trained on with all of its text."""
    if not (path := project.path(clip.audio)).exists():  # reading it says so, unless the clip brought its tokens
        return
    try:
        seconds = soundfile.info(path).duration
    except soundfile.LibsndfileError as error:
        raise Unusable("Its stored audio is damaged. Import the recording again.") from error
    if seconds < clip.seconds - 0.01:
        raise Unusable(
            f"Its stored audio is damaged: {seconds:.1f} s of {clip.seconds:.1f} s is left. Import the recording again."
        )


def _is_whole(path: Path) -> bool:
    try:
        with safe_open(path, "np"):
            return True
    except (OSError, SafetensorError):
        return False
