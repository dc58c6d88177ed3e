"""A sheet for judging the English rules: sampled sentences with shorthand, each change marked {written>spoken}.

    python benchmarks/text_normalization.py FILE... [--sentences 300] [--seed 0]

The files are plain English text. Only the words around shorthand are printed.
"""

import argparse
import difflib
import random
import re
import time
from collections.abc import Callable
from pathlib import Path

from voicekiln.text.normalize import spoken_text
from voicekiln.text.sentences import sentences

SHORTHAND = re.compile(r"\d|[$£€]|\b[IVX]{2,}\b|\b(?:[A-Z]|St|Dr|Mr|Mrs|Mt|Gen|No|Jr|etc|vs)\.|\b(?:St|Dr|Mt|Gen)\b")


def sample(files: list[Path], size: int, seed: int) -> list[str]:
    drawn = []
    for file in files:
        found = {each for line in file.read_text("utf-8").splitlines() for each in sentences(line) if len(each) < 300}
        drawn += random.Random(seed).sample(sorted(filter(SHORTHAND.search, found)), size // len(files))
    return drawn


def marked(written: str, normalize: Callable[[str], str]) -> str:
    old, new, words = written.split(), normalize(written).split(), []
    for tag, a, b, c, d in difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        words += old[a:b] if tag == "equal" else [f"{{{' '.join(old[a:b])}>{' '.join(new[c:d])}}}"]
    notable = [place for place, word in enumerate(words) if word.startswith("{") or SHORTHAND.search(word)]
    near = {place + step for place in notable for step in (-1, 0, 1)}
    return re.sub(r"( ?…)+", " …", " ".join(word if place in near else "…" for place, word in enumerate(words)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--sentences", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    drawn, started = sample(arguments.files, arguments.sentences, arguments.seed), time.process_time()
    for number, sentence in enumerate(drawn, 1):
        print(number, marked(sentence, lambda text: spoken_text(text, "en")))
    print(f"{(time.process_time() - started) / len(drawn) * 1000:.1f} ms of CPU time a sentence")
