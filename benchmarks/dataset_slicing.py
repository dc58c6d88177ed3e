"""How well a long recording is sliced and transcribed: python benchmarks/dataset_slicing.py RECORDING TEXT_FILE

The recording is imported without its text. wav2vec2, which has no part in the slicing, then says where the words are.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import jiwer
import numpy as np
import torch
from transformers import Wav2Vec2ForCTC, Wav2Vec2Processor

from voicekiln.audio.decode import read_audio
from voicekiln.audio.levels import frame_levels_db, speech_level_db
from voicekiln.dataset.import_options import ImportChoices
from voicekiln.dataset.ingest.prepare import prepare
from voicekiln.dataset.text import plain_words
from voicekiln.dataset.transcripts.script_alignment import match_script
from voicekiln.hub import fetch_model
from voicekiln.library.projects import Library

RATE = 16000
LETTER_S = 0.02
AROUND_S = 1.0


def cuts_inside_words(samples: np.ndarray, cuts: list[float]) -> list[float]:
    """Those with a letter within 40 ms, or with letters on both sides and no word break between them."""
    folder = fetch_model("facebook/wav2vec2-base-960h")
    processor, model = Wav2Vec2Processor.from_pretrained(folder), Wav2Vec2ForCTC.from_pretrained(folder).eval()
    blank, space = processor.tokenizer.pad_token_id, processor.tokenizer.word_delimiter_token_id
    inside = []
    for cut in cuts:
        start = max(0, cut - AROUND_S)
        window = samples[round(start * RATE) : round((cut + AROUND_S) * RATE)]
        with torch.inference_mode():
            tokens = model(**processor(window, sampling_rate=RATE, return_tensors="pt")).logits[0].argmax(-1).numpy()
        at = round((cut - start) / LETTER_S)
        letters = np.flatnonzero((tokens != blank) & (tokens != space))
        before, after = letters[letters < at], letters[letters >= at]
        unbroken = len(before) and len(after) and space not in tokens[before[-1] : after[0]]
        if unbroken or (abs(letters - at) <= 2).any():
            inside.append(cut)
    return inside


def word_error_rate(reference: str, texts: list[str]) -> float:
    return jiwer.wer(" ".join(plain_words(reference)), " ".join(plain_words(" ".join(texts))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path)
    parser.add_argument("text", type=Path)
    parser.add_argument("--whisper")
    parser.add_argument(
        "--projects", type=Path, help="keep the project here, so that a second run reuses Whisper's work"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        library = Library(arguments.projects or Path(scratch, "projects"))
        project = library.open("long") if library.exists("long") else library.create("long")
        alone = Path(shutil.copy(arguments.recording, scratch))
        clips = prepare(project, [(alone, ImportChoices(whisper=arguments.whisper))])["clips"]

    samples, _ = read_audio(arguments.recording, RATE)
    levels_db = frame_levels_db(samples, RATE)
    speech = levels_db > speech_level_db(levels_db) - 25
    kept = np.zeros(len(speech), bool)
    for clip in clips:
        kept[round(clip["start"] * 100) : round(clip["end"] * 100)] = True
    lengths = np.array([clip["seconds"] for clip in clips])
    print(f"{len(clips)} clips of {lengths.min():.1f} to {lengths.max():.1f} s")
    print(f"Speech kept (10 ms frames within 25 dB of the speech's level): {kept[speech].mean():.2%}")

    reference, heard = arguments.text.read_text(encoding="utf-8"), [clip["text"] for clip in clips]
    print(f"WER of the joined transcript: {word_error_rate(reference, heard):.2%}")
    matches = match_script(reference, heard)
    scripted = word_error_rate(reference, [match or text for match, text in zip(matches, heard, strict=True)])
    print(f"With the text as a script: {sum(map(bool, matches))} clips matched, WER {scripted:.2%}")

    cuts = sorted({clip[edge] for clip in clips for edge in ("start", "end")})
    loud = [cut for cut in cuts if speech[max(0, round(cut * 100) - 2) : round(cut * 100) + 2].any()]
    print(f"Of {len(cuts)} cuts, {len(loud)} have such a frame within 20 ms {loud}", flush=True)
    inside = cuts_inside_words(samples, cuts)
    print(f"and wav2vec2 puts {len(inside)} inside a word {inside}")


if __name__ == "__main__":
    main()
