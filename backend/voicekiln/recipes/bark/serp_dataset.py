"""The project's clips with their tokens, laid out as serp's training notebooks read them."""

import io
import zipfile
from pathlib import Path

import numpy as np
import soundfile

from voicekiln.audio.decode import read_audio
from voicekiln.audio.encode import to_pcm16
from voicekiln.contract.recipe import Context
from voicekiln.dataset.clips import included_clips
from voicekiln.dataset.split import hold_out
from voicekiln.errors import InputError
from voicekiln.files import replacing
from voicekiln.recipes.bark.settings import BarkSettings
from voicekiln.recipes.bark.token_files import arrays_of
from voicekiln.recipes.bark.tokens import BarkTokenizer, speech_tokens
from voicekiln.tokenizers.cache import tokenize
from voicekiln.wording import count


def write_dataset(context: Context[BarkSettings], target: Path) -> Path:
    project, progress = context.project, context.progress
    clips = included_clips(project)
    tokenized = tokenize(project, BarkTokenizer(context), clips, progress)
    if not tokenized.examples:
        raise InputError("None of the clips suits Bark. The Tokenize tab says what is wrong with each.")
    if tokenized.skipped:
        progress.note(f"The dataset leaves out {count(len(tokenized.skipped), 'clip')} that Bark cannot use.")
    held_out = set(hold_out([example.clip for example in tokenized.examples], context.settings.seed)[1])
    lists = {"train.txt": "", "valid.txt": ""}
    with replacing(target) as partial, zipfile.ZipFile(partial, "w") as archive:
        for example in progress.each("Writing the dataset", tokenized.examples):
            clip, name = example.clip, f"clip-{example.clip.id:05d}"
            samples, rate = read_audio(project.path(clip.audio))
            audio, tokens = io.BytesIO(), io.BytesIO()
            soundfile.write(audio, to_pcm16(samples), rate, format="WAV")
            np.savez_compressed(tokens, allow_pickle=False, **arrays_of(speech_tokens(example.tokens())))
            archive.writestr(f"wavs/{name}.wav", audio.getvalue())
            archive.writestr(f"tokens/{name}.npz", tokens.getvalue())
            text = " ".join(str(clip.text).replace("|", " ").split())  # the format has no quoting
            lists["valid.txt" if clip in held_out else "train.txt"] += f"wavs/{name}.wav|{text}\n"
        for name, lines in lists.items():
            archive.writestr(name, lines)
    return target
