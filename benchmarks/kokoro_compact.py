"""What each part of an exported Kokoro voice loses in 8 bits, and what the compact export loses in all.

    python -m benchmarks.kokoro_compact EXPORT.onnx [--sentences 3]

The figure is the distance between log-mel spectrograms of the copy's speech and the full model's, aligned in time.
Any change of weights moves the phases, so the row with all in 16 bits is the floor.
"""

import argparse
import statistics
from pathlib import Path

from voicekiln.audio.distance import mel_distance_db, normalize_for_scoring
from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.recipes.kokoro.base import TOKENIZER, read_vocabulary
from voicekiln.recipes.kokoro.compact import KEPT_IN_16_BITS, compacted
from voicekiln.recipes.kokoro.export import VOICES, read_first_voice
from voicekiln.recipes.kokoro.voice import KokoroVoice, in_onnxruntime
from voicekiln.text.samples import sample_sentences

PARTS = {
    "BERT": r"/encoder/bert",
    "text encoder": r"/encoder/text_encoder",
    "duration predictor": r"/encoder/predictor/(?!.*/fc/)",
    "pitch and energy predictors": r"/encoder/(shared|F0|N)(?!.*/fc/)",
    "style projections": r".*/fc/Gemm",
    "decoder": r"/decoder/decoder/(?!generator|.*/fc/)",
    "generator": r".*/generator/(?!.*/fc/)",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("export", type=Path)
    parser.add_argument("--sentences", type=int, default=3)
    options = parser.parse_args()
    full, texts = options.export.read_bytes(), sample_sentences("en")[: options.sentences]
    style = read_first_voice(options.export.with_name(VOICES))
    vocabulary = read_vocabulary(options.export.with_name(TOKENIZER))

    def speech(model: bytes) -> list:
        voice = KokoroVoice(in_onnxruntime(model), style, vocabulary, "en")
        return [normalize_for_scoring(*voice.speak(text, SynthesisOptions())) for text in texts]

    wanted = speech(full)
    choices = (
        {"nothing": ""} | {name: f"(?!{nodes})" for name, nodes in PARTS.items()} | {"as shipped": KEPT_IN_16_BITS}
    )
    print("| In 8 bits | MB | distance, dB |\n|---|---|---|")
    for name, in_16_bits in choices.items():
        model = compacted(full, in_16_bits)
        distance = statistics.fmean(map(mel_distance_db, speech(model), wanted))
        print(f"| {name} | {len(model) / 1e6:.0f} | {distance:.2f} |", flush=True)


if __name__ == "__main__":
    main()
