"""The dataset as a whole: how much there is, how good it is, and whether that is enough."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from voicekiln import wording
from voicekiln.audio.room import Room
from voicekiln.dataset.checks.acoustics import faults, room_of_clips
from voicekiln.dataset.checks.flags import KINDS, refresh_flags
from voicekiln.dataset.checks.gate import has_passed, open_questions
from voicekiln.dataset.clips import included_clips
from voicekiln.dataset.limits import MAX_CLIP_S
from voicekiln.project.project import Project

HARMFUL_FROM = 2.0  # the severity from which a clip does not count towards the amount
LEAST_MINUTES, GOOD_MINUTES = 3, 10
_AIM_HIGHER = f"It will train, but aim for {GOOD_MINUTES} minutes or more."
FLAG_RULES = 4  # raise it when stored flags should be found again


@dataclass(frozen=True)
class Totals:
    clips: int
    seconds: float
    excluded: int
    untranscribed: int
    flagged: int
    sound_seconds: float  # with text, and without a harmful flag


@dataclass(frozen=True)
class Verdict:
    enough: bool
    headline: str
    detail: str
    faults: Sequence[str] = ()  # of the recording as a whole

    @property
    def text(self) -> str:
        return " ".join([f"{self.headline}: {self.detail}", *self.faults])

    @property
    def warns(self) -> bool:
        return not self.enough or bool(self.faults)


@dataclass(frozen=True)
class Health:
    lengths: list[int]  # how many clips last 0 to 1 s, 1 to 2 s, and so on
    room: Room | None
    rate_hz: float  # the median clip's
    flags: dict[str, int]  # clips by kind, in the order of `KINDS`


def totals(project: Project) -> Totals:
    row = project.query(
        "SELECT total(used) AS clips, total(used * seconds) AS seconds, total(NOT used) AS excluded, "
        "total(used AND text IS NULL) AS untranscribed, total(used AND severity > 0 AND text IS NOT NULL) AS flagged, "
        "total((used AND text IS NOT NULL AND severity < ?) * seconds) AS sound_seconds "
        "FROM (SELECT state = 'included' AS used, seconds, text, severity FROM current_clips)",
        HARMFUL_FROM,
    )[0]
    return Totals(**{name: value if name.endswith("seconds") else int(value) for name, value in row.items()})


def health(project: Project) -> Health:
    rows = project.query(
        "SELECT seconds, flags, json_extract(measures, '$.rate') AS rate "
        "FROM current_clips JOIN sound_measures USING (audio) WHERE state = 'included'"
    )
    lengths = Counter(min(int(row["seconds"]), int(MAX_CLIP_S) - 1) for row in rows)
    kinds = Counter(kind for row in rows if row["flags"] != "{}" for kind in json.loads(row["flags"]))
    return Health(
        [lengths[second] for second in range(int(MAX_CLIP_S))],
        _room(project),
        median([row["rate"] for row in rows] or [0]),
        {kind: kinds[kind] for kind in KINDS if kinds[kind]},
    )


def verdict(project: Project, *, needs_text: bool = True) -> Verdict:
    total = totals(project)
    if not total.clips:
        return Verdict(False, "Not enough", "there are no clips yet.")
    if questions := open_questions(project):
        causes = " ".join(question.cause for question in questions)
        return Verdict(
            False, "Not ready", causes + " Choose what to do under Health." * (questions[0].kind != "language")
        )
    if not needs_text:
        amount = f"{wording.duration(total.seconds)} of sound, and this recipe needs no transcripts"
        if total.seconds < LEAST_MINUTES * 60:
            return Verdict(False, "Rather little", f"{amount}. {_AIM_HIGHER}")
        return Verdict(True, "Enough to begin", f"{amount}.")
    if total.untranscribed * 2 > total.clips:
        return Verdict(
            False, "Not ready", f"{total.untranscribed:,} of {total.clips:,} clips have no text. Transcribe them."
        )
    found = faults(room) if (room := _room(project)) else []
    is_clean = not found and has_passed(project)
    amount = f"{wording.duration(total.sound_seconds)} of {'clean, ' if is_clean else ''}transcribed speech"
    if total.seconds - total.sound_seconds > 0.05 * total.seconds:
        amount += f" (and {wording.duration(total.seconds - total.sound_seconds)} that is flagged or has no text)"
    minutes = total.sound_seconds / 60
    if minutes < LEAST_MINUTES:
        headline, advice = "Too little for a good likeness", f" {_AIM_HIGHER}"
    elif minutes < GOOD_MINUTES:
        headline, advice = "Enough for a first try", f" Expect a closer likeness from {GOOD_MINUTES} minutes on."
    else:
        headline, advice = "Enough to tune a voice", ""
    if total.flagged:
        advice += f" Listen to the {wording.count(total.flagged, 'flagged clip')} first."
    return Verdict(minutes >= LEAST_MINUTES, headline, f"{amount}.{advice}", found)


def _room(project: Project) -> Room | None:
    return room_of_clips(project, included_clips(project))


def renew_old_flags(project: Project) -> None:
    """A stored project's flags are those of the release that last edited it."""
    if project.get_value("flag_rules") != FLAG_RULES:
        refresh_flags(project)
        project.set_value("flag_rules", FLAG_RULES)
