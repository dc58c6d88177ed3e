"""How many everyday sentences are read wrongly in each language that has a table.

    python benchmarks/language_readings.py [NAME...]

readings/ holds 100 model-written, model-labelled sentences for each, and French has a second hundred. {written>said|or
said} gives the readings that count as right, a leading [es_MX] the region, and // the end of a sentence within a line.
A line is right if its letters are those of a right reading, and both Voicekiln and espeak find as many sentences as it
has.
"""

import argparse
import re
import unicodedata
from itertools import product
from pathlib import Path

from voicekiln.text.espeak import phonemize
from voicekiln.text.normalize import spoken_text
from voicekiln.text.passages import passages

FOLDER = Path(__file__).with_name("readings")
MARKED = re.compile(r"\{(.*?)>(.*?)\}")


def letters(text: str) -> str:
    plain = unicodedata.normalize("NFC", text).casefold()
    return "".join(each for each in plain if unicodedata.category(each)[0] in "LMN" or each in "%/°€$₹+")


def misreading(line: str, family: str) -> str | None:
    region, line = re.fullmatch(r"(?:\[(\w+)\] )?(.*)", line).groups()
    language, count, line = region or family, line.count(" // ") + 1, line.replace(" // ", " ")
    pieces = MARKED.split(line)
    choices = [piece.split("|") if place % 3 == 2 else [piece] for place, piece in enumerate(pieces) if place % 3 != 1]
    said = [spoken_text(passage.spoken, language) for passage in passages(MARKED.sub(r"\1", line), language)]
    heard = sum(len(phonemize("pt-br" if family == "pt" else family, each)) for each in said)
    is_right = letters("".join(said)) in {letters("".join(reading)) for reading in product(*choices)}
    return None if is_right and len(said) == heard == count else f"{' // '.join(said)} ({heard} for espeak)"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=sorted(file.stem for file in FOLDER.glob("*.txt")))
    for name in parser.parse_args().names:
        lines = (FOLDER / f"{name}.txt").read_text("utf-8").splitlines()
        wrong = [(line, said) for line in lines if (said := misreading(line, name[:2]))]
        print(
            f"{name}: {len(wrong)} of {len(lines)} wrong",
            *(f"  {line}\n    {said}" for line, said in wrong),
            sep="\n",
        )
