"""Clips turned into a recipe's tokens, kept by content so that each is made once."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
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
    examples, skipped, newly_encoded, mismatched = [], [], 0, 0
    try:
        for clip in progress.each("Tokenizing clips", clips):
            path = folder / f"{clip_key(clip)}.safetensors"
            if not _is_whole(path):
                try:
                    tokens = _encoded(project, tokenizer, clip)
                except Unusable as reason:
                    skipped.append((clip, str(reason)))
                    mismatched += isinstance(reason, TextMismatch)
                    continue
                with replacing(path, durable=False) as partial:
                    save_file({name: np.ascontiguousarray(array) for name, array in tokens.items()}, partial)
                newly_encoded += 1
            examples.append(Example(clip, path))
    finally:
        tokenizer.release()
    return Tokenized(examples, skipped, newly_encoded, mismatched)


def _encoded(project: Project, tokenizer: Tokenizer, clip: Clip) -> Tokens:
    _check_stored_audio(project, clip)
    try:
        return tokenizer.encode(clip)
    except UnreadableAudio as error:
        raise Unusable(f"Its stored audio {error.problem}. Import the recording again.") from error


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
