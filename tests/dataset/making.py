"""Sounds and datasets for the tests, made from nothing."""

import json
import zipfile
from functools import cache
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from scipy.signal import fftconvolve, lfilter

from voicekiln.dataset.import_options import ImportChoices
from voicekiln.dataset.ingest.prepare import inspect, prepare
from voicekiln.progress import Progress

RATE = 16000
GERMAN = {
    "0.wav": 0,
    "1.wav": 1,
    "2.wav": 2,
    "metadata.csv": "0|Heute scheint endlich wieder die Sonne.\n1|Wir gehen mit den Kindern in den Wald.\n"
    "2|Am Abend kochen wir eine warme Suppe.",
}
VOWELS = [
    (730, 1090, 2440),
    (270, 2290, 3010),
    (530, 1840, 2480),
    (570, 840, 2410),
    (300, 870, 2240),
    (660, 1720, 2410),
]


@cache
def babble(seconds=1.5, seed=0, rate=RATE, pitch_hz=120):
    """Syllables from glottal pulses through moving formants, in a small room. Silero takes it for speech."""
    random = np.random.default_rng(seed)
    syllables, total = [], round(seconds * rate)
    while sum(map(len, syllables)) < total:
        length = round(random.uniform(0.14, 0.3) * rate)
        pitch = pitch_hz * np.linspace(*random.uniform(0.85, 1.25, 2), length)
        cycle = np.cumsum(pitch * random.normal(1, 0.15, length) / rate) % 1
        sound = np.maximum(0, np.sin(np.pi * np.minimum(cycle / 0.6, 1) ** 2)) ** 1.5 + random.normal(0, 0.004, length)
        for ends in zip(*random.choice(VOWELS, 2), strict=True):
            state, parts = np.zeros(2), []
            for part, hz in zip(np.array_split(sound, 8), np.linspace(*ends, 8), strict=True):
                radius = np.exp(-np.pi * 90 / rate)
                poles = [1, -2 * radius * np.cos(2 * np.pi * hz / rate), radius**2]
                part, state = lfilter([sum(poles)], poles, part, zi=state)
                parts.append(part)
            sound = np.concatenate(parts)
        sound = np.diff(sound, prepend=0)
        syllables.append(sound / np.abs(sound).max() * np.hanning(length) ** 0.4 * random.uniform(0.15, 0.4))
        if random.random() < 0.4:  # a consonant
            hiss = np.diff(random.normal(0, 0.012, round(random.uniform(0.05, 0.1) * rate)), 2)
            syllables.append(hiss * np.hanning(len(hiss)))
    room = np.concatenate([[1], random.normal(0, 0.1, rate // 14) * np.exp(-np.arange(rate // 14) / (rate / 64))])
    speech = fftconvolve(np.concatenate(syllables), room)[:total]
    speech *= 0.4 / np.abs(speech).max()
    speech[-rate // 20 :] *= np.linspace(1, 0, len(speech[-rate // 20 :]))
    return speech.astype(np.float32)


def spoken(seconds=1.5, seed=0, rate=RATE):
    """A clip of this length: speech between two short, faintly noisy silences."""
    return talk([seconds - 0.4], 0.2, seed, rate)[0]


def talk(lengths_s, pause_s=0.8, seed=0, rate=RATE):
    """Sentences with a pause around each, and the start and end of each in seconds."""
    pause = np.zeros(round(pause_s * rate), np.float32)
    parts, spans = [pause], []
    for index, length in enumerate(lengths_s):
        start = sum(map(len, parts)) / rate
        parts += [babble(length, seed * 100 + index, rate), pause]
        spans.append((start, start + length))
    samples = np.concatenate(parts)
    return samples + np.random.default_rng(seed).normal(0, 1e-4, len(samples)).astype(np.float32), spans


def write(folder, files):
    """Names -> text, bytes, samples, or a number: the seed of a clip."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = spoken(seed=content) if isinstance(content, int) else content
        if not isinstance(content, np.ndarray):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        elif path.suffix.lower() in (".wav", ".flac", ".mp3", ".ogg"):
            soundfile.write(path, content, RATE)
        else:
            encode(path, content)
    return folder


def encode(path, samples, rate=RATE):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(
            "aac" if path.suffix in (".m4a", ".mp4") else "libopus", rate=48000, layout="mono"
        )
        if path.suffix == ".mp4":
            video = container.add_stream("mpeg4", rate=1, width=16, height=16)
            container.mux([*video.encode(av.VideoFrame(16, 16, "yuv420p")), *video.encode(None)])
        frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
        frame.sample_rate = rate
        container.mux([*stream.encode(frame), *stream.encode(None)])


def zipped(folder, target):
    with zipfile.ZipFile(target, "w") as archive:
        for path in sorted(folder.rglob("*")):
            archive.write(path, path.relative_to(folder))
    return target


def look(path, **choices):
    result = inspect(path, ImportChoices(**choices))
    assert json.loads(json.dumps(result)) == result
    return result


def texts(result):
    return {Path(clip.get("member", clip["audio"])).stem: clip["text"] for clip in result["clips"]}


def reasons(result):
    return {each["source"]: each["reason"] for each in result["rejected"]}


def bring(project, *paths, transcribe=False, progress=None, **choices):
    sources = [(path, ImportChoices(**choices)) for path in paths]
    return prepare(project, sources, progress or Progress(), transcribe=transcribe)


def rows(project):
    return project.query("SELECT * FROM current_clips ORDER BY position")


def flags(project):
    return {row["name"]: set(json.loads(row["flags"])) for row in rows(project) if row["flags"] != "{}"}


class Notes(Progress):
    def __init__(self):
        self.notes = []

    def note(self, text, *, warning=False):
        self.notes.append(text)


@pytest.fixture(scope="session")
def tiny_whisper(tmp_path_factory):
    import torch
    import transformers

    folder = tmp_path_factory.mktemp("whisper")
    words = [*"abcdefgàh", *(f"Ġ{letter}" for letter in "abcdefgh")]
    markers = [f"<|{name}|>" for name in ("endoftext", "startoftranscript", "en", "de", "transcribe", "notimestamps")]
    ids = {token: index for index, token in enumerate(words + markers)}
    end, start, english, german, task, plain = (ids[marker] for marker in markers)
    transformers.WhisperTokenizer(vocab=ids, merges=[], extra_special_tokens=markers[1:]).save_pretrained(folder)
    transformers.WhisperFeatureExtractor().save_pretrained(folder)
    shape = {f"{side}_{part}": 1 for side in ("encoder", "decoder") for part in ("layers", "attention_heads")}
    shape |= {"d_model": 16, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16, "init_std": 0.7, "vocab_size": len(ids)}
    tokens = {"bos_token_id": end, "eos_token_id": end, "pad_token_id": end, "decoder_start_token_id": start}
    torch.manual_seed(0)
    model = transformers.WhisperForConditionalGeneration(transformers.WhisperConfig(**shape, **tokens))
    languages = {"<|en|>": english, "<|de|>": german}
    model.generation_config = transformers.GenerationConfig(
        **tokens, lang_to_id=languages, task_to_id={"transcribe": task}, no_timestamps_token_id=plain
    )
    model.save_pretrained(folder)
    return str(folder)
