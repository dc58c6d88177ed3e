"""What looks wrong with each clip. Flags are derived from stored measures, so finding them again is quick."""

import json
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from voicekiln.dataset.checks.text_check import text_findings
from voicekiln.dataset.clip_audio import OUTLINE_POINTS, Measures
from voicekiln.dataset.text import agreement, letters
from voicekiln.dataset.transcripts.whisper import CUT_SHORT
from voicekiln.project.project import Project
from voicekiln.text.normalize import spoken_text

KINDS = {
    "text": "Text does not match",
    "hallucination": "Doubtful transcript",
    "voice": "Another voice",
    "clipping": "Clipping",
    "noise": "Noise",
    "duplicate": "Duplicate",
    "cut": "Cut off",
    "silence": "Silence",
    "faint": "Faint",
    "untranscribed": "No text",
}
CLIPPED_FROM = 0.0002
NOISY_BELOW_DB = 18
FAINT_BELOW_DB = -45
TEXT_AGREES_FROM = 0.7
MADE_UP = 3.5  # the severity of a text that Whisper has plainly got wrong; no fault of the sound is as high
_SAME_OUTLINE = 0.99
_SHORTHAND = re.compile(r"[\d\[<(*]")  # only such texts are written out, which is slow for a large dataset
_STOCK_PHRASES = re.compile(  # what Whisper learnt from subtitles, and writes over music and silence
    r"thanks? (you )?for watching|please subscribe|subtitles? by|amara\.org|untertitel (im auftrag|der|von)"
    r"|sous-titr(es|age)|ご視聴ありがとう|^(thank you|you|bye)\W*$",
    re.IGNORECASE,
)

Row = dict[str, Any]


class Flag(NamedTuple):
    kind: str
    severity: float  # about 1 for a blemish, 3 for what harms training
    sentence: str


@dataclass(frozen=True)
class _Usual:
    """The dataset's own habits, against which one clip stands out."""

    snr_db: float
    level_db: float
    letters_per_second: float
    voice: int | None


def refresh_flags(project: Project) -> None:
    rows = project.query(
        "SELECT c.id, c.name, c.audio, c.state, c.text, c.text_by, c.voice, c.flags, m.measures, m.outline, "
        "w.text AS heard, w.confidence, w.language, w.sounds_like FROM current_clips c "
        "JOIN sound_measures m USING (audio) LEFT JOIN sound_words w USING (audio) ORDER BY position"
    )
    if not rows:
        return
    language = project.language
    for row in rows:
        row["measures"] = Measures(**json.loads(row["measures"]))
        row["letters"] = _letters_said(row["text"] or "", language)
    included = [row for row in rows if row["state"] == "included"]
    usual, originals = _usual(included or rows), _originals(included)
    noisy_below_db = min(NOISY_BELOW_DB, usual.snr_db - 6)  # noise in every clip is for the verdict to tell
    wrong_texts = {row["id"] for row in text_findings(project).wrong}
    updates = []
    for row in rows:
        flags = [*sound_flags(row["measures"], noisy_below_db), *_unusual(row, usual), *_text_flags(row, usual)]
        if row["id"] in wrong_texts:
            heard = f" Whisper hears: {row['heard']}" if row["heard"] else ""
            flags = [flag for flag in flags if flag.kind != "text"]
            flags.append(Flag("text", 3.7, f"The text is not what is said.{heard}"))
        if original := originals.get(row["id"]):
            flags.append(Flag("duplicate", 1.5, f"The same recording as {original}."))
        flags.sort(key=lambda flag: -flag.severity)
        stored = json.dumps({flag.kind: flag.sentence for flag in flags}, ensure_ascii=False)
        if stored != row["flags"]:
            updates.append((stored, flags[0].severity if flags else 0, row["id"]))
    with project.transaction() as db:
        db.conn.executemany("UPDATE clips SET flags = ?, severity = ? WHERE id = ?", updates)


def sound_flags(measures: Measures, noisy_below_db: float = NOISY_BELOW_DB) -> Iterator[Flag]:
    """What is wrong with a sound in any dataset."""
    if measures.clipped_share >= CLIPPED_FROM:
        sentence = f"Clipped: {measures.clipped_share:.2%} of it hit the limit. Record with less gain."
        yield Flag("clipping", 1.5 + min(1.5, measures.clipped_share * 100), sentence)
    if measures.snr_db < noisy_below_db:
        yield _noisy(measures)
    if measures.level_db < FAINT_BELOW_DB:
        yield Flag("faint", 1.2, f"Very faint ({measures.level_db:.0f} dB). Move closer, or raise the gain.")
    if measures.longest_pause_s > 1.5:
        yield Flag("silence", 1.3, f"It has a pause of {measures.longest_pause_s:.1f} s. Split it there.")
    elif measures.edge_silence_s > 2:
        yield Flag("silence", 1, f"It has {measures.edge_silence_s:.1f} s of silence at one end. Trim it.")
    if measures.ending_db > -5 and measures.snr_db >= NOISY_BELOW_DB:
        yield Flag("cut", 1.4, "It ends in the middle of a sound, so the last word may be cut off.")


def _noisy(measures: Measures) -> Flag:
    sentence = f"Noisy: the voice is only {measures.snr_db:.0f} dB above the background."
    return Flag("noise", 3 - measures.snr_db / 20, sentence)


@lru_cache(maxsize=100_000)
def _letters_said(text: str, language: str) -> int:
    """A digit takes about as long to say as four letters."""
    said = spoken_text(text, language) if _SHORTHAND.search(text) else text
    return len(letters(said)) + 3 * sum(map(str.isdigit, said))


def _pace(row: Row) -> float:
    return row["letters"] / max(row["measures"].spoken_s, 0.3)


def _usual(rows: list[Row]) -> _Usual:
    voices: Counter[int] = Counter()
    for row in rows:
        if row["voice"]:
            voices[row["voice"]] += row["measures"].spoken_s
    paces = [_pace(row) for row in rows if row["text"]]
    return _Usual(
        median(row["measures"].snr_db for row in rows),
        median(row["measures"].level_db for row in rows),
        median(paces) if len(paces) >= 8 else 0,
        max(voices, key=voices.__getitem__, default=None),
    )


def _unusual(row: Row, usual: _Usual) -> Iterator[Flag]:
    measures = row["measures"]
    if NOISY_BELOW_DB <= measures.snr_db < min(usual.snr_db - 12, 32):
        yield _noisy(measures)
    if FAINT_BELOW_DB <= measures.level_db < usual.level_db - 15:
        yield Flag(
            "faint", 1, f"{usual.level_db - measures.level_db:.0f} dB fainter than the rest. Match the loudness."
        )
    if row["voice"] and row["voice"] != usual.voice:
        yield Flag("voice", 2.8, "It sounds like another voice, microphone or room than most clips.")


def _text_flags(row: Row, usual: _Usual) -> Iterator[Flag]:
    if not row["text"]:
        yield Flag("untranscribed", 1, "It has no text yet.")
        return
    pace = _pace(row) / usual.letters_per_second if usual.letters_per_second else 1
    amount = (
        "long" if pace > 2 or _pace(row) > 45 else "short" if pace < 0.45 and row["measures"].spoken_s > 1.5 else None
    )
    if row["text_by"] in ("whisper", "script") and row["confidence"] == CUT_SHORT:
        sentence = "Whisper reached its limit before the text ended. Listen, and correct it."
        yield Flag("hallucination", MADE_UP, sentence)
    elif row["text_by"] == "whisper":
        sign = _sign_of_invention(row, amount)
        if doubt := sign or _doubt(row):
            sentence = f"Whisper may have made this up: {doubt}. Listen, and correct it."
            yield Flag("hallucination", MADE_UP if sign else 2.6, sentence)
    elif row["text_by"] == "guess":
        yield Flag("text", 2, "A split divided its text by guesswork. Listen, and save the text to confirm it.")
    elif row["heard"] is not None and (agrees := agreement(row["text"], row["heard"])) < TEXT_AGREES_FROM:
        yield Flag("text", 3.7 - agrees, f"The text does not match. Whisper hears: {row['heard'] or 'no words'}")
    elif amount and row["heard"] is None:
        yield Flag("text", 2.7, f"The text is too {amount} for {row['measures'].spoken_s:.1f} s of speech.")


def _sign_of_invention(row: Row, amount: str | None) -> str | None:
    encoded = bytes(ord(letter) % 256 for letter in row["text"])  # as UTF-8, any Indic text would compress that well
    if len(encoded) > 2.2 * len(zlib.compress(encoded)):
        return "it repeats itself"
    if _STOCK_PHRASES.search(row["text"]):
        return "it often writes this phrase where nothing is said"
    return f"it is too {amount} for the speech" if amount else None


def _doubt(row: Row) -> str | None:
    """An accent is enough to cause these."""
    if row["heard"] is None:  # its sound was changed since
        return None
    if row["language"] not in ("auto", row["sounds_like"]):
        return f'the speech sounds like the language "{row["sounds_like"]}"'
    return "it was unsure of the words" if row["confidence"] < 0.45 else None


def _originals(rows: list[Row]) -> dict[int, str]:
    """For each clip that repeats an earlier one, even in another format or at another level: that one's name."""
    if not rows:
        return {}
    lengths = np.array([row["measures"].sounding_s for row in rows])
    order = np.argsort(lengths, kind="stable")
    lengths = lengths[order]
    outlines = np.frombuffer(b"".join(rows[i]["outline"] for i in order), np.float32).reshape(-1, OUTLINE_POINTS)
    originals = {}
    for start in range(0, len(rows), 256):  # only clips of about the same length are compared
        block = slice(start, start + 256)
        near = slice(*np.searchsorted(lengths, [lengths[block][0] - 0.2, lengths[block][-1] + 0.2]))
        alike = outlines[block] @ outlines[near].T > _SAME_OUTLINE
        firsts = np.where(alike, order[near], len(rows)).min(axis=1)
        for index, first in zip(order[block], firsts, strict=True):
            if first < index:
                originals[rows[index]["id"]] = rows[first]["name"]
    return originals
