"""Whether a run's export takes the place of the voice in use, and if it does not, why."""

from voicekiln.errors import InputError
from voicekiln.progress import Progress
from voicekiln.runs.checkpoints import list_checkpoints
from voicekiln.runs.exports import get_export
from voicekiln.runs.history import curve
from voicekiln.runs.in_use import record_in_use, versions_in_use
from voicekiln.runs.records import CheckpointRef, Run
from voicekiln.runs.teacher import teacher_of
from voicekiln.scoring.assessment import assess
from voicekiln.scoring.grades import ERROR
from voicekiln.scoring.measures import MEASURES, verdict
from voicekiln.scoring.select_checkpoint import LESS_CLEAR_BY, UNCLEAR_BY
from voicekiln.scoring.tables import scorecard_of
from voicekiln.speaking.voices import NamedVoice, label_of, voice_of_version

# By measure: the least gap that counts, and the gap that counts even where so few sentences leave it in doubt.
WORSE_BY = {"likeness": (0.0, 0.02), "si_sdr": (0.0, 0.5), "wer": (LESS_CLEAR_BY, UNCLEAR_BY)}
DIVERGED_BY = 0.25  # of the lowest validation loss


def settle_voice_in_use(run: Run, progress: Progress, *, competes: bool) -> None:
    """After each export. One that does not compete, such as one asked for by hand, only fills an empty place."""
    new = NamedVoice(run, "export")
    current = _in_use_beside(new)
    if current and current.source == new.source:
        return
    if current and (not competes or _objection(new, current)):
        progress.note(_stays(new, current))
        return
    record_in_use(run.project, new.source)
    progress.note(f"The {new.kind.noun} in use is now {label_of(new.source)}.")


def why_not_in_use(run: Run) -> str | None:
    """For a run's result: which voice is in use in place of its export, why, and how to switch."""
    new = NamedVoice(run, "export")
    current = _in_use_beside(new) if get_export(run) else None
    return _stays(new, current) if current and current.source != new.source else None


def _in_use_beside(new: NamedVoice) -> NamedVoice | None:
    """None also if its weights are lost, since the place is then empty."""
    if not (version := versions_in_use(new.run.project).get(new.kind)):
        return None
    try:
        return voice_of_version(new.run.project, version)
    except InputError:
        return None


def _stays(new: NamedVoice, current: NamedVoice) -> str:
    objection = _objection(new, current)
    return (
        f"The {new.kind.noun} in use stays {label_of(current.source)}{f', since {objection}' if objection else ''}. "
        f"To switch, choose {label_of(new.source)} in the Listen tab and press Use this version, "
        f"or give --use {new.run.id}."
    )


def _objection(new: NamedVoice, current: NamedVoice) -> str | None:
    export, found = get_export(new.run), assess(new.run)
    if export and export.check.fault:
        return "the new export failed its check"
    if teacher_of(new.run) and not teacher_of(current.run):
        return f"{new.run.id} is a small copy"
    if new.run.language != current.run.language:
        return "the two are in different languages"
    compared = _comparable_measures(new, current)
    if worse := next((key for key in compared if _is_worse(key, new, current)), None):
        measure = MEASURES[worse]
        own, theirs = (measure.shown(scorecard_of(voice).estimate(worse)[0]) for voice in (new, current))
        return f"{new.run.id} scores worse ({measure.title}: {own} against {theirs})"
    if new.kind.measures and new.kind.measures[0] in compared:
        return None
    if not _continues(new.run, current.run):
        return f"the two were not both scored in the same way, so {new.run.id} may be worse"
    if found.tone == ERROR:
        return f"{new.run.id} has a fault: {found.headline.lower()}"
    return f"the loss of {new.run.id} on held-out clips has risen" if _diverged(new) else None


def _comparable_measures(one: NamedVoice, other: NamedVoice) -> list[str]:
    cards = scorecard_of(one), scorecard_of(other)
    return [
        key
        for key in WORSE_BY
        if all(card.values.get(key) for card in cards)
        and one.run.scores["methods"][key] == other.run.scores["methods"][key]
    ]


def _is_worse(key: str, new: NamedVoice, current: NamedVoice) -> bool:
    own, theirs = scorecard_of(new), scorecard_of(current)
    least, beyond_doubt = WORSE_BY[key]
    paired = new.run.scores["test"] == current.run.scores["test"]
    shortfall = MEASURES[key].direction * (theirs.estimate(key)[0] - own.estimate(key)[0])
    return shortfall > beyond_doubt or verdict(key, own, theirs, at_least=least, paired=paired) < 0


def _continues(run: Run, earlier: Run) -> bool:
    sources = [run.id, run.settings.continue_from, run.settings.start_from]
    return any(source and CheckpointRef.parse(source).run_id == earlier.id for source in sources)


def _diverged(voice: NamedVoice) -> bool:
    """A run's curve begins where its parent stood, so this also compares the two."""
    checkpoints = list_checkpoints(voice.run)
    checkpoint = next((each for each in checkpoints if each.name == voice.source), None) or next(
        reversed(checkpoints), None
    )
    if not checkpoint or checkpoint.validation is None:
        return False
    lowest = min(curve(voice.run, checkpoint.stage, "validation/loss")[1], default=checkpoint.validation)
    return not checkpoint.validation - lowest <= DIVERGED_BY * abs(lowest)
