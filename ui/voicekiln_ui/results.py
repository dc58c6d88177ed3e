"""A run's result as a verdict in words and a picture. static/results.css draws it."""

from html import escape

from voicekiln.contract.registry import get_recipe
from voicekiln.exporting.promotion import why_not_in_use
from voicekiln.runs.records import Run
from voicekiln.scoring.assessment import Scale, assess
from voicekiln.scoring.grades import Grade
from voicekiln.scoring.measures import MEASURES
from voicekiln_ui import markup

CAPTIONS = {"likeness": "How much it sounds like the speaker", "si_sdr": "How clean the result is"}
REACH = {"likeness": 0.3, "si_sdr": 15.0}  # of the scale past its start, where no recordings mark its end
INSET_PERCENT = 6
LABEL_PERCENT = 70  # two labels whose marks are nearer than this would overlap


def result_html(run: Run, checkpoint: str | None = None) -> str:
    """Without `checkpoint`, of the exported one. It serves any run, scored or not, and is cheap enough for `live`."""
    found, kind = assess(run, checkpoint), get_recipe(run.recipe).kind
    before = "With noise" if kind.restores else "Before training"
    picture = _picture(found.scale, before, f"Your {kind.noun}") if found.scale else ""
    grades = f'<dl class="vk-grades">{"".join(map(_grade, found.grades))}</dl>' if found.grades else ""
    verdict = markup.verdict(found.headline, found.detail, found.tone)
    stays = markup.paragraph(reason, "warning") if not checkpoint and (reason := why_not_in_use(run)) else ""
    return f'<div class="vk-result">{verdict}{stays}{picture}{grades}</div>'


def _grade(grade: Grade) -> str:
    return f'<dt>{escape(grade.subject)}</dt><dd class="vk-grade {grade.tone}">{escape(grade.word)}</dd>'


def _picture(scale: Scale, before_label: str, own_label: str) -> str:
    measure = MEASURES[scale.key]
    marks = {
        role: (label, value)
        for role, label, value in [
            ("before", before_label, scale.before),
            ("own", own_label, scale.value),
            ("real", "Your recordings", scale.real),
        ]
        if value is not None
    }
    values = [value for _, value in marks.values()]
    if scale.real is None and scale.before is not None:
        values.append(scale.before + REACH[scale.key])
    middle = (min(values) + max(values)) / 2
    span = max(max(values) - min(values), measure.decisive)  # so that a slight gap looks slight

    def percent(value: float) -> float:
        return min(100, max(0, 50 + (value - middle) / span * (100 - 2 * INSET_PERCENT)))

    def stretch(name: str, one: float, other: float) -> str:
        left, right = sorted((percent(one), percent(other)))
        return f'<i class="{name}" style="left: {left:.1f}%; width: {right - left:.1f}%"></i>'

    def labels(*roles: str) -> str:
        spans = (
            f'<span class="{role}" style="--at: {percent(marks[role][1]):.1f}%">{escape(marks[role][0])}</span>'
            for role in roles
        )
        return f'<div class="vk-scale-labels">{"".join(spans)}</div>'

    track = stretch("gain", scale.before, scale.value) if scale.before is not None else ""
    track += "".join(f'<b class="{role}" style="left: {percent(at):.1f}%"></b>' for role, (_, at) in marks.items())
    below = [role for role in marks if role != "own"]
    places = [percent(marks[role][1]) for role in below]
    apart = len(places) < 2 or abs(places[0] - places[1]) >= LABEL_PERCENT
    figures = ", ".join(f"{label} {measure.shown(value)}" for label, value in marks.values())
    description = escape(f"{measure.title}: {figures}")
    return (
        f'<figure class="vk-scale" role="img" aria-label="{description}" title="{description}">'
        f"<figcaption>{CAPTIONS[scale.key]}</figcaption>"
        f'{labels("own")}<div class="vk-scale-track">{track}</div>'
        f"{labels(*below) if apart else ''.join(map(labels, below))}</figure>"
    )
