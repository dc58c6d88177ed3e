"""The model card that travels with an export, and the statement of permission that it quotes."""

import json
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

from voicekiln.contract.registry import get_recipe
from voicekiln.files import replacing
from voicekiln.project.project import Project
from voicekiln.runs.contexts import context_of
from voicekiln.runs.exports import CARD, Export, export_folder, get_export
from voicekiln.runs.records import Run, list_runs
from voicekiln.runs.teacher import teacher_of
from voicekiln.scoring.measures import INPUT
from voicekiln.scoring.tables import measures_of, method_note, score_cells, score_headers
from voicekiln.speaking.voices import part_label
from voicekiln.text.languages import family_of
from voicekiln.wording import count, duration

STATEMENT = "I am the speaker, or I have the speaker's permission to make and use this voice."


def permission(project: Project) -> str | None:
    """project.json may give `true` for the usual statement, or words of its own."""
    stated = project.get_value("permission")
    return STATEMENT if stated is True else str(stated or "").strip() or None


def record_permission(project: Project, statement: str | bool) -> None:
    """False withdraws it. Also brings the cards of earlier exports up to date."""
    project.set_value("permission", statement)
    for run in list_runs(project):
        refresh_card(run)


def refresh_card(run: Run) -> None:
    if (export := get_export(run)) and export_folder(run).is_dir():
        with replacing(export_folder(run) / CARD) as partial:
            partial.write_text(card_text(run, export), encoding="utf-8")


def usage(run: Run, export: Export) -> str:
    """Markdown from the recipe. The file's name stands in commands, so only its plain characters are let through."""
    return get_recipe(run.recipe).usage.replace("{file}", re.sub(r"[^\w.+-]", "_", PurePosixPath(export.files[0]).name))


def card_text(run: Run, export: Export) -> str:
    recipe, snapshot = get_recipe(run.recipe), run.snapshot()
    settings = {name: _without_folders(value) for name, value in run.settings if value is not None}
    settings.pop("sample_text", None)  # the user's own words
    header = {
        "language": family_of(run.language),
        "pipeline_tag": recipe.kind.hub_task,
        "tags": [run.recipe, "voicekiln"],
    }
    made_on = datetime.fromtimestamp(export.created_at, UTC).date()
    for clip in run.erased_clips():  # it has still learned from them
        snapshot["validation" if clip.split == "validation" else "train"].append(clip)
    amounts = [
        f"{count(len(clips), 'clip')} ({duration(sum(clip.seconds for clip in clips))})"
        for clips in (snapshot["train"], snapshot["validation"])
    ]
    data = f"{amounts[0]}, with {amounts[1]} held out,"
    if teacher := teacher_of(run):
        data = (
            f"synthetic speech by a larger voice of the same speaker, {_literal(teacher)}, which was made with Kokoro "
            f"(Apache-2.0), and on the {amounts[0]} of real speech unless those had noise or echo,"
        )
    stated = permission(run.project)
    kind = "A synthetic voice" if recipe.kind.noun == "voice" else f"A speech {recipe.kind.noun}"
    start = settings.get("base") or (settings.get("start_from") and f"an earlier run, {settings['start_from']}")
    sections = [
        "---\n" + "".join(f"{key}: {json.dumps(value)}\n" for key, value in header.items()) + "---",
        f"# {_literal(run.project.name)}",
        f"{kind}, made with Voicekiln on {made_on}. Recipe: {recipe.title}. Language: {run.language}.",
        "## Base and licence",
        f"Trained from {_literal(str(start or 'scratch'))}. {_licence(run)}",
        "## The speaker's permission",
        f"Its maker states: {_literal(stated)}" if stated else "Its maker has made no statement about permission.",
        "## Training",
        f"Trained on {data} for {count(run.steps, 'step')} in "
        f"{duration(run.seconds_used)}. This export is {part_label(export.voice)} of {run.id}.",
        "## Scores",
        _scores(run, export),
        "## Check of the exported files",
        _literal(" ".join(filter(None, [export.check.describe(), export.check.warning]))),
        "## Using it",
        usage(run, export) or "Open the project in Voicekiln to use it.",
        "## Settings",
        _table(
            ["Setting", "Value"], [(name, json.dumps(value, ensure_ascii=False)) for name, value in settings.items()]
        ),
    ]
    return "\n\n".join(section.strip() for section in sections) + "\n"


def _scores(run: Run, export: Export) -> str:
    if not measures_of(run):
        return "It makes no sound to score. This checkpoint was chosen by its loss on held-out clips, or by hand."
    if export.voice not in run.scores.get("checkpoints", {}):
        return "This checkpoint was not scored."
    voices = {"Real recordings": run.scores["real"], "Base": run.scores["base"]}
    if INPUT in run.scores:
        voices["Noisy input"] = run.scores[INPUT]
    voices[f"This {get_recipe(run.recipe).kind.noun}"] = run.scores["checkpoints"][export.voice]
    rows = [[title, *score_cells(run, figures)] for title, figures in voices.items()]
    table = _table(["", *score_headers(run)], rows)
    meanings = "\n".join(f"- {measure.title}: {measure.meaning}" for measure in measures_of(run).values())
    return f"{table}\n\n{_literal(method_note(run))}\n\n{meanings}"


def _licence(run: Run) -> str:
    try:
        return get_recipe(run.recipe).base_licence(context_of(run))
    except Exception:  # it may need a download, which must not cost the export
        return "Its licence could not be looked up: read it where the base is published before you share this voice."


def _without_folders(value: Any) -> Any:
    """A card gets published, and a full path gives away the user's name."""
    if isinstance(value, str) and (value.startswith("/") or PureWindowsPath(value).is_absolute()):
        return PureWindowsPath(value).name
    return value


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headers, ["---"] * len(headers), *([_literal(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _literal(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&#]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))
