"""Whisper's word error rate by language and size, the language that it finds, and what it costs.

    python -m benchmarks.transcription LANGUAGE=VOICE... [--sizes base small] [--clips 8] [--noise FILE] [--room FILE]

A VOICE is a folder of recordings with their true text. The clips are spread over those of 4 s or more. Whisper is told
the language, and a clip sounds like another only where Whisper is sure of that.
"""

import argparse
import time
from collections import Counter
from pathlib import Path

import jiwer

from benchmarks.memos import Place, read_voice
from voicekiln.dataset.transcripts.whisper import Transcriber
from voicekiln.scoring.intelligibility import normaliser

SHORTEST_S = 4


def measured_row(whisper: Transcriber, language: str, voice: Path, place: Place, count: int) -> list[str]:
    sounds, texts, rate = read_voice(voice)
    long = [index for index, sound in enumerate(sounds) if len(sound) >= SHORTEST_S * rate]
    chosen = long[:: max(1, len(long) // count)][:count]
    clips = place.record([sounds[index] for index in chosen], rate)
    began = time.process_time()
    heard = whisper.transcribe([(clip, rate) for clip in clips], language)
    cpu_s, words_of = time.process_time() - began, normaliser(language)
    said = [" ".join(words_of(texts[index])) for index in chosen]
    wer = jiwer.wer(said, [" ".join(words_of(each.text)) for each in heard])
    languages = Counter(each.language for each in heard)
    speech_s = sum(map(len, clips)) / rate
    return [f"{len(' '.join(said).split())}", f"{wer:.1%}", str(dict(languages)), f"{cpu_s / speech_s:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("voices", nargs="+", type=lambda given: given.split("=", 1))
    parser.add_argument("--sizes", nargs="+", default=["base", "small"])
    parser.add_argument("--clips", type=int, default=8)
    parser.add_argument("--noise", type=Path)
    parser.add_argument("--room", type=Path)
    options = parser.parse_args()
    print(f"| Whisper | Voice | Words | Wrong | Sounds like | CPU s a second |\n{'|---' * 6}|")
    for size in options.sizes:
        whisper = Transcriber(size)
        for language, voice in options.voices:
            row = measured_row(whisper, language, Path(voice), Place(options.noise, options.room), options.clips)
            print(f"| {' | '.join([size, Path(voice).name, *row])} |", flush=True)


if __name__ == "__main__":
    main()
