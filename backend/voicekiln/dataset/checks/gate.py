"""The checks before training: a few stray clips are left out, and where no reading is clearly right the user is asked.

A clip is left out once. If the user takes it back in, it stays.
"""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from voicekiln import wording
from voicekiln.audio.activity import scan
from voicekiln.audio.levels import sounding
from voicekiln.audio.types import Audio
from voicekiln.dataset.checks.flags import MADE_UP, refresh_flags
from voicekiln.dataset.checks.text_check import VOUCHED, is_shifted, measure_fits, text_findings, unvouched
from voicekiln.dataset.checks.voices import (
    CONFIRMED,
    VoiceGroup,
    group_voices,
    groups_by,
    keep_voice,
    speaker_groups,
    voice_groups,
)
from voicekiln.dataset.clip_audio import is_intact, load_sound
from voicekiln.dataset.clips import Exclusion, included_clips
from voicekiln.dataset.history import editing
from voicekiln.dataset.import_options import CheckChoices, TextChoice
from voicekiln.dataset.languages import accept_language, language_name, other_language
from voicekiln.dataset.transcripts.transcribe import transcribe_clips
from voicekiln.errors import ClipsError, InputError
from voicekiln.files import fingerprint
from voicekiln.progress import Progress
from voicekiln.project.project import Project

Speakers = Literal["one", "named", "any"]  # as a recipe's
Row = dict[str, Any]

_PASSED = "checks_passed"  # the stored fingerprint of the clips that last passed, and of what was asked of them
_STOPPED = "checks_stopped"  # what was asked of the clips, stored while a question is open
_ACCEPTED = "voices_accepted"  # the stored ids of the clips that count as the main voice while they are included
_STRAY_SHARE = 0.2  # the most that is left out unasked
_STRAY_VOICE_SHARE, _STRAY_VOICE_CLIPS = 0.1, 5  # more of another voice may be the same person's second sitting
_LISTENED_CLIPS = 8
_MOST_NAMED, _MOST_VOICES_NAMED = 10, 4
_NO_CHOICES = CheckChoices()
_IN_THE_PAGE = "under Health in the Dataset tab, or in project.json"


@dataclass(frozen=True)
class Question:
    kind: Literal["language", "voices", "texts"]
    cause: str
    choices: str


def needs_check(project: Project, *, speakers: Speakers, needs_text: bool) -> bool:
    return (speakers != "any" or needs_text) and project.get_value(_PASSED) != _state(project, speakers, needs_text)


def check_clips(
    project: Project,
    progress: Progress,
    *,
    speakers: Speakers,
    needs_text: bool,
    choices: CheckChoices = _NO_CHOICES,
) -> None:
    """Raises ClipsError with the open questions."""
    if choices == _NO_CHOICES and not needs_check(project, speakers=speakers, needs_text=needs_text):
        return
    if choices.language:
        accept_language(project)
    if needs_text and _language_question(project):  # first, since the texts are judged in the project's language
        _ask(project, speakers, needs_text)
    if choices.voice == "all":
        accept_voices(project, restore=True)
    hears_voices = choices.voice != "all" and _wants_one_voice(project, speakers)
    is_measured = _measure(project, progress, hears_voices, needs_text and choices.texts != "keep")
    if choices.voice and choices.voice != "all" and speakers != "any":
        _keep_chosen_voice(project, progress, choices.voice)
    if hears_voices:
        _leave_out_stray_voices(project, progress)
    if needs_text:
        refresh_flags(project)
        _settle_texts(project, progress, choices.texts)
    _ask(project, speakers, needs_text)
    forget_questions(project)
    # What a choice has let through is checked once that choice is gone.
    is_whole = is_measured and choices.texts != "keep"
    _store(project, _PASSED, _state(project, speakers, needs_text) if is_whole else "in part")


def has_passed(project: Project) -> bool:
    """Whether today's clips were found to be of one voice, with the right texts."""
    return not all(needs_check(project, speakers=speakers, needs_text=True) for speakers in ("one", "named"))


def open_questions(project: Project) -> list[Question]:
    """Those that stopped the last run from starting, as far as they still hold."""
    speakers, needs_text = project.get_value(_STOPPED, ["any", False])
    if needs_text and (language := _language_question(project)):
        return [language]
    voices = _voices_question(project) if _wants_one_voice(project, speakers) else None
    return [question for question in (voices, _texts_question(project) if needs_text else None) if question]


def forget_questions(project: Project) -> None:
    if project.get_value(_STOPPED):
        _store(project, _STOPPED, ["any", False])


def accept_voices(project: Project, *, restore: bool = False) -> None:
    """The answer that all clips in use are one voice. `restore` takes back in those left out for their voice."""
    if restore:
        _set_state(
            project,
            _excluded_for(project, Exclusion.ANOTHER_VOICE, Exclusion.ANOTHER_SPEAKER),
            None,
            "using every voice",
        )
    _store(project, _ACCEPTED, [clip.id for clip in included_clips(project)])


def answer_texts(project: Project, choice: TextChoice) -> int:
    """Returns how many clips it concerns. After "transcribe" they have no text, for Whisper to write."""
    wrong = [row for row in _wrong_texts(project) if choice != "matching" or row["state"] == "included"]
    if choice == "transcribe":
        with editing(project, f"clearing {wording.count(len(wrong), 'wrong text')}") as edit:
            for row in wrong:
                edit.change(row["id"], text=None, text_by=None, state="included", reason=None)
    elif choice == "keep":
        _vouch(project, wrong)
        _set_state(project, _excluded_for(project, Exclusion.WRONG_TEXT), None, "using every text")
    else:
        _set_state(project, wrong, Exclusion.WRONG_TEXT, f"leaving out {wording.count(len(wrong), 'wrong text')}")
    refresh_flags(project)
    return len(wrong)


def are_stray_voices(others: int, clips: int) -> bool:
    return others <= min(_STRAY_SHARE * clips, max(_STRAY_VOICE_CLIPS, _STRAY_VOICE_SHARE * clips))


def _ask(project: Project, speakers: Speakers, needs_text: bool) -> None:
    _store(project, _STOPPED, [speakers, needs_text])
    if questions := open_questions(project):
        raise ClipsError(" ".join(f"{question.cause} {question.choices}" for question in questions))


def _language_question(project: Project) -> Question | None:
    if not (found := other_language(project)):
        return None
    return Question(
        "language",
        f"The recordings seem to be in {language_name(found)}, but the voice would learn them as "
        f"{language_name(project.language)}, with the wrong sounds.",
        f'Choose in the Dataset tab, or in project.json: "language": "{found}" switches, and '
        '"checks": {"language": "keep"} keeps the language.',
    )


def _measure(project: Project, progress: Progress, voices: bool, texts: bool) -> bool:
    """Whether the models could be had. Without a network, a run on a local base must still start."""
    if not (voices or texts):
        return True
    progress.update("Checking the clips")
    if not _holds_speech(project):
        progress.note("Most clips do not sound like speech, so their voices and texts were not checked.", warning=True)
        return False
    try:
        if voices:
            group_voices(project, progress)
        if texts:
            measure_fits(project, progress)
    except InputError as problem:
        progress.note(f"The clips' voices and texts were not all checked. {problem}", warning=True)
        return False
    finally:
        refresh_flags(project)
    if texts and not text_findings(project).is_judged:
        progress.note(f"Whisper knows too little {language_name(project.language)} to check the texts.", warning=True)
    return True


def _holds_speech(project: Project) -> bool:
    clips = included_clips(project)
    files = [clip.audio for clip in clips[:: len(clips) // _LISTENED_CLIPS + 1] if is_intact(project, clip.audio)]
    return 2 * sum(_is_speech(load_sound(project, audio)) for audio in files) >= len(files)


def _is_speech(sound: Audio) -> bool:
    """The detector takes nine tenths of a noisy voice's sound for speech, and up to a third of a tone's."""
    activity = scan([sound], find_speech=True)
    assert activity.speech is not None
    return bool((activity.speech > 0.5).sum() > sounding(activity.levels_db).sum() / 2)


def _wants_one_voice(project: Project, speakers: Speakers) -> bool:
    if speakers == "named":
        return sum(group.included_s > 0 for group in speaker_groups(project)) < 2
    return speakers == "one"


def _other_voices(project: Project, column: str) -> tuple[list[Row], bool]:
    """The included clips outside the largest group by "speaker" or by "voice", and whether they are just a few."""
    rows = project.query(f"SELECT id, name, seconds, {column} AS who FROM current_clips WHERE state = 'included'")
    accepted = set(project.get_value(_ACCEPTED) or [])
    sizes, vouched = (Counter(row["who"] for row in rows if every or row["id"] in accepted) for every in (True, False))
    seconds: Counter[Any] = Counter()
    for row in rows:
        if row["who"] not in (None, CONFIRMED):
            seconds[row["who"]] += row["seconds"]
    # A group that the user has accepted takes in the clips that join it later.
    own = {who for who, _ in seconds.most_common(1)} | {who for who in seconds if 2 * vouched[who] > sizes[who]}
    others = [row for row in rows if row["who"] in seconds.keys() - own and row["id"] not in accepted]
    return others, are_stray_voices(len(others), len(rows))


def _leave_out_stray_voices(project: Project, progress: Progress) -> None:
    for column, reason, fault in [
        ("speaker", Exclusion.ANOTHER_SPEAKER, "by another speaker"),
        ("voice", Exclusion.ANOTHER_VOICE, "in another voice or room"),
    ]:
        others, are_few = _other_voices(project, column)
        if not are_few:
            return
        if others:
            _set_state(project, others, reason, f"leaving out {wording.count(len(others), 'clip')} {fault}")
            _store(project, _ACCEPTED, [*(project.get_value(_ACCEPTED) or []), *(row["id"] for row in others)])
            _note_left_out(progress, others, fault, '"voice": "all"')


def _keep_chosen_voice(project: Project, progress: Progress, chosen: str) -> None:
    named = speaker_groups(project)
    groups: Sequence[VoiceGroup[Any]] = named if len(named) > 1 else [*named, *voice_groups(project)]
    if not (group := next((group for group in groups if str(group.name) == chosen), None)):
        valid = ", ".join(['"all"', *(_as_json(group.name) for group in groups[:_MOST_NAMED])])
        raise InputError(f'The clips have no voice "{chosen}". Set "voice" under "checks" to one of {valid}.')
    if excluded := keep_voice(project, group.name):
        progress.note(f"Kept {group.described}, and left out {wording.count(excluded, 'other clip')}.")


def _voices_question(project: Project) -> Question | None:
    for column, finding in [("speaker", "The data names"), ("voice", "The recordings seem to hold")]:
        if _other_voices(project, column)[0]:
            groups = [group for group in groups_by(project, column) if group.included_s]
            listed = "; ".join(group.described for group in groups[:_MOST_VOICES_NAMED])
            return Question(
                "voices",
                f"{finding} {len(groups)} {column}s, which would blend into one that is nobody's: {listed}.",
                f'Choose {_IN_THE_PAGE}: "checks": {{"voice": {_as_json(groups[0].name)}}} keeps only that one, '
                'and "voice": "all" uses all, as for one person in different rooms.',
            )
    return None


def _settle_texts(project: Project, progress: Progress, choice: TextChoice | None) -> None:
    findings = text_findings(project)
    wrong_ids = {row["id"] for row in findings.wrong}
    mended = [row for row in findings.clips if row["state"] != "included" and row["id"] not in wrong_ids]
    _vouch(project, mended, stands=False)
    _set_state(project, mended, None, f"using {wording.count(len(mended), 'corrected text')}")
    if choice == "keep":
        answer_texts(project, choice)
    elif choice == "transcribe" and answer_texts(project, choice):
        written = transcribe_clips(project, progress)
        refresh_flags(project)
        progress.note(f"Whisper wrote the text of {wording.count(written, 'clip')} again.")
    wrong = _wrong_texts(project)
    in_use = [row for row in wrong if row["state"] == "included"]
    if in_use and (choice == "matching" or len(wrong) <= _STRAY_SHARE * len(included_clips(project))):
        answer_texts(project, "matching")
        _vouch(project, in_use)
        _note_left_out(progress, in_use, "whose text is not what is said", '"texts": "keep"')
    if untranscribed := sum(not clip.text for clip in included_clips(project)):
        progress.note(f"Left out {wording.count(untranscribed, 'clip')} with no text yet.", warning=True)


def _wrong_texts(project: Project) -> list[Row]:
    """Given texts that do not fit their sound, and those that Whisper made up. Clips left out for that count too."""
    made_up = project.query(
        "SELECT id, name, audio, text, state FROM current_clips WHERE text_by IN ('whisper', 'script') "
        "AND severity = ? AND (state = 'included' OR reason = ?) ORDER BY position",
        MADE_UP,
        Exclusion.WRONG_TEXT,
    )
    for row in made_up:
        row["key"] = fingerprint(row["audio"], row["text"])
    return text_findings(project).wrong + unvouched(project, made_up)


def _texts_question(project: Project) -> Question | None:
    if not (wrong := [row for row in _wrong_texts(project) if row["state"] == "included"]):
        return None
    shifted = " They seem to be shifted by a line." if is_shifted(text_findings(project)) else ""
    return Question(
        "texts",
        f"The text is not what is said in {len(wrong):,} of {wording.count(len(included_clips(project)), 'clip')}: "
        f"{_names(wrong, 3)}.{shifted}",
        f'Correct the texts and start again. Or choose {_IN_THE_PAGE}: "checks": '
        '{"texts": "transcribe"} has Whisper write them, "matching" leaves those clips out, and "keep" uses them all.',
    )


def _vouch(project: Project, rows: Sequence[Row], *, stands: bool = True) -> None:
    changed = {str(row["id"]): row["key"] if stands else None for row in rows}
    _store(project, VOUCHED, (project.get_value(VOUCHED) or {}) | changed)


def _excluded_for(project: Project, *reasons: str) -> list[Row]:
    rows = project.query("SELECT id, reason FROM current_clips WHERE state = 'excluded'")
    return [row for row in rows if row["reason"] in reasons]


def _set_state(project: Project, rows: Sequence[Row], reason: str | None, description: str) -> None:
    """Exclude the clips for this reason, or without one include them, as a step that Undo takes back."""
    with editing(project, description) as edit:
        for row in rows:
            edit.change(row["id"], state="excluded" if reason else "included", reason=reason)


def _note_left_out(progress: Progress, rows: Sequence[Row], fault: str, choice: str) -> None:
    progress.note(
        f"Left out {wording.count(len(rows), 'clip')} {fault}: {_names(rows, _MOST_NAMED)}. "
        f'If that is wrong, tick Use in the Dataset tab, or add "checks": {{{choice}}} to project.json.',
        warning=True,
    )


def _names(rows: Sequence[Row], most: int) -> str:
    more = f" and {len(rows) - most:,} more" if len(rows) > most else ""
    return ", ".join(row["name"] for row in rows[:most]) + more


def _as_json(name: str | int) -> str:
    return json.dumps(name, ensure_ascii=False)


def _state(project: Project, speakers: Speakers, needs_text: bool) -> str:
    clips = project.query("SELECT id, audio, text, speaker, state FROM current_clips ORDER BY id")
    return fingerprint(clips, project.language, speakers, needs_text)


def _store(project: Project, key: str, value: Any) -> None:
    """The page draws its verdict again when the clips' revision changes."""
    if project.get_value(key) != value:
        project.set_value(key, value)
        with project.transaction() as db:
            db.execute("UPDATE clip_revision SET number = number + 1")
