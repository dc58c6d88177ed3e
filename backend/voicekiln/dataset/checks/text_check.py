"""Whether each clip's text is what is said, in two ways.

Before training, its fit: how much likelier the sound makes that text to Whisper. Whisper's own transcript is no measure
of that, since it mishears much of accented or noisy speech. benchmarks/text_check.py measures the thresholds.
On request, that transcript beside the text, which shows the user smaller slips.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein

from voicekiln.audio.levels import scale_to_rms, trim_silence
from voicekiln.dataset.clip_audio import is_intact, load_sound
from voicekiln.dataset.clips import Exclusion
from voicekiln.dataset.text import agreement, letters, plain_word, written_words
from voicekiln.dataset.transcripts.transcribe import ClipTranscriber
from voicekiln.dataset.transcripts.whisper import BATCH_SIZE, RATE, Heard, Transcriber, checking_model, whisper_language
from voicekiln.files import fingerprint
from voicekiln.progress import Progress
from voicekiln.project.project import Project

VOUCHED = "texts_vouched"  # the stored `key` of each clip, by id, whose text stands if the user includes the clip
_METHOD = 1  # raise it when stored fits should be measured again
_CLEAR_FROM = 2.5  # the small Whisper gives no wrong text this much; below it, the larger one is asked too
_RIGHT_FROM, _USUAL_FIT = 1.5, 4.0
_WRONG_BELOW = 0.25  # of the median fit of the texts that are right, which is low for speech that is hard to follow
# In any other language, low fits may be Whisper's fault.
_WELL_HEARD = ("en", "de", "es", "fr", "it", "nl", "pl", "pt", "ru", "ca")
_FEWEST_FOR_LENGTHS = 8
_BATCH_CLIPS, _BATCH_S = 16, 40
# Texts that Whisper wrote, or found in a script, fit by their making.
_GIVEN = "text IS NOT NULL AND coalesce(text_by, '') NOT IN ('whisper', 'script')"
_PACKED_S = 26.4
_GAP_S = 0.4
_MIN_AGREEMENT = 0.85

Row = dict[str, Any]


@dataclass(frozen=True)
class TextFindings:
    clips: list[Row]  # all whose text came from elsewhere than Whisper, in order
    wrong: list[Row]  # whether included or not
    is_judged: bool  # False if Whisper knows too little of the language


def measure_fits(project: Project, progress: Progress) -> None:
    """Store the fit of each text that has none yet, batch by batch."""
    rows = [row for row in _clips(project) if row["fit"] is None and is_intact(project, row["audio"])]
    doubts: dict[int, float] = {}
    for size, activity in (("tiny", "Comparing text and speech"), ("base", "Listening again to doubtful clips")):
        if not rows:
            return
        from voicekiln.devices import choose_device

        whisper, done = Transcriber(checking_model(size), progress, choose_device("auto")), 0
        if not whisper.knows(project.language):
            return
        for batch in _batches(rows):
            progress.update(activity, done, len(rows))
            done += len(batch)
            sounds = [trim_silence(*load_sound(project, row["audio"], RATE), keep_s=0.1) for row in batch]
            texts = [row["text"].capitalize() if row["text"].isupper() else row["text"] for row in batch]
            settled = []
            for row, fit in zip(batch, whisper.fits(sounds, texts, project.language), strict=True):
                if row["id"] in doubts or fit >= _CLEAR_FROM:
                    settled.append((row["audio"], row["key"], (doubts.get(row["id"], fit) + fit) / 2))
                else:
                    doubts[row["id"]] = fit
            with project.transaction() as db:
                db.conn.executemany("INSERT OR REPLACE INTO sound_fits VALUES (?, ?, ?)", settled)
        rows = [row for row in rows if row["id"] in doubts]


def text_findings(project: Project) -> TextFindings:
    """From the stored fits alone."""
    if not project.query("SELECT 1 FROM sound_fits LIMIT 1"):  # the usual case while clips are imported and edited
        return TextFindings([], [], not project.query(f"SELECT 1 FROM current_clips WHERE {_GIVEN} LIMIT 1"))
    clips = _clips(project)
    if not (measured := [row for row in clips if row["fit"] is not None]):
        return TextFindings(clips, [], not clips)
    fits = [row["fit"] for row in measured]
    is_heard = whisper_language(project.language) in _WELL_HEARD or median(fits) >= _CLEAR_FROM
    if not is_heard and _length_agreement(measured) > 0.3:
        return TextFindings(clips, [], False)
    least = least_fit(fits)
    return TextFindings(clips, unvouched(project, [row for row in measured if row["fit"] < least]), True)


def unvouched(project: Project, rows: Sequence[Row]) -> list[Row]:
    """Without the clips that the user has taken back in with the same text."""
    vouched = project.get_value(VOUCHED) or {}
    return [row for row in rows if row["state"] != "included" or vouched.get(str(row["id"])) != row["key"]]


def least_fit(fits: Sequence[float]) -> float:
    return _WRONG_BELOW * median([fit for fit in fits if fit >= _RIGHT_FROM] or [_USUAL_FIT])


def is_shifted(findings: TextFindings) -> bool:
    """Whether the wrong texts have the lengths of their neighbours' speech, as when a line of a list is lost."""
    rows = findings.wrong
    shifted = max(_length_agreement(rows, shift) for shift in (-1, 1))
    return shifted > max(0.6, _length_agreement(rows) + 0.3)


def _length_agreement(rows: Sequence[Row], shift: int = 0) -> float:
    """The correlation of the texts' lengths with the speech's. 1 where nothing can be told."""
    lengths, seconds = [len(letters(row["text"])) for row in rows], [row["spoken_s"] for row in rows]
    if len(rows) < _FEWEST_FOR_LENGTHS or len(set(lengths)) == 1 or len(set(seconds)) == 1:
        return 1
    return float(np.corrcoef(np.roll(lengths, shift), seconds)[0, 1])


def _clips(project: Project) -> list[Row]:
    rows = project.query(
        "SELECT id, name, audio, text, seconds, state, reason, checked, fit, "
        "json_extract(measures, '$.spoken_s') AS spoken_s "
        "FROM current_clips JOIN sound_measures USING (audio) LEFT JOIN sound_fits USING (audio) "
        f"WHERE {_GIVEN} AND (state = 'included' OR reason = ?) ORDER BY position",
        Exclusion.WRONG_TEXT,
    )
    language = whisper_language(project.language)
    for row in rows:
        row["key"] = fingerprint(row["audio"], row["text"], language, _METHOD)
        row["fit"] = row["fit"] if row["checked"] == row["key"] else None
    return rows


def _batches(rows: Sequence[Row]) -> Iterator[list[Row]]:
    """Of similar lengths, since a batch is padded to its longest."""
    batch: list[Row] = []
    for row in sorted(rows, key=lambda row: row["spoken_s"]):
        if len(batch) == _BATCH_CLIPS or sum(each["seconds"] for each in batch) >= _BATCH_S:
            yield batch
            batch = []
        batch.append(row)
    yield batch


def cross_check(project: Project, progress: Progress, size: str | None = None, language: str | None = None) -> int:
    """Store what is heard in each clip that came with a text, for `refresh_flags` to judge. Returns their number.

    Whisper always works through 30 s, however short the clip. So clips are first packed several to a window, and only
    those whose text disagrees are transcribed again by themselves.
    """
    transcriber = ClipTranscriber(project, progress, size, language)
    rows = project.query(
        "SELECT audio, text, seconds FROM current_clips "
        "WHERE state = 'included' AND text IS NOT NULL AND text_by IS NOT 'whisper' ORDER BY position"
    )
    by_audio = {row["audio"]: row for row in rows}
    unheard = [by_audio[audio] for audio in transcriber.unheard(list(by_audio))]
    packs = [[unheard[i] for i in pack] for pack in packs_of([row["seconds"] for row in unheard], _GAP_S, _PACKED_S)]
    for start in range(0, len(packs), BATCH_SIZE):
        batch = packs[start : start + BATCH_SIZE]
        transcriber.load()
        progress.update("Comparing text and speech", sum(map(len, packs[:start])), sum(map(len, packs)))
        for pack, heard in zip(
            batch, transcriber.listen([(_joined(project, pack), RATE) for pack in batch]), strict=True
        ):
            shares = zip(pack, share_out(heard.text, [row["text"] for row in pack]), strict=True)
            transcriber.save(
                {
                    row["audio"]: Heard(share, heard.confidence, heard.language)
                    for row, share in shares
                    if len(pack) == 1 or agreement(row["text"], share) >= _MIN_AGREEMENT
                }
            )
    transcriber.hear_each(transcriber.unheard(list(by_audio)), "Listening again to doubtful clips")
    return len(rows)


def share_out(heard: str, texts: Sequence[str]) -> list[str]:
    """The part of what was heard that lines up with each text."""
    words = written_words(heard)
    expected = [(plain_word(word), owner) for owner, text in enumerate(texts) for word in written_words(text)]
    shares = [""] * len(texts)
    for step in Levenshtein.opcodes([word for word, _ in expected], [plain_word(word) for word in words]):
        for offset, word in enumerate(words[step.dest_start : step.dest_end]):
            if step.tag == "insert":  # it may be either neighbour's, so it counts against both
                owners = {
                    expected[index][1] for index in (step.src_start - 1, step.src_start) if 0 <= index < len(expected)
                }
            else:
                owners = {expected[step.src_start + offset][1]}
            for owner in owners:
                shares[owner] += word
    return [share.strip() for share in shares]


def packs_of(seconds: Sequence[float], gap_s: float, most_s: float) -> list[list[int]]:
    """The clips' indices, in groups that last up to `most_s` with a gap after each."""
    packs: list[list[int]] = []
    room_s = 0.0
    for index, length_s in enumerate(seconds):
        if length_s + gap_s > room_s:
            packs.append([])
            room_s = most_s
        packs[-1].append(index)
        room_s -= length_s + gap_s
    return packs


def _joined(project: Project, pack: Sequence[Row]) -> np.ndarray:
    sounds = (scale_to_rms(trim_silence(*load_sound(project, row["audio"], RATE)), 0.05) for row in pack)
    return np.concatenate([np.pad(sound, (0, round(_GAP_S * RATE))) for sound in sounds])
