"""Scores in the database: a summary on the run, and each voice's sentence-by-sentence values beside it."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from voicekiln.runs.records import Run, get_run
from voicekiln.scoring.measures import Scorecard

REAL = "real"  # the held-out recordings, among the voices' names
INPUT = "input"  # and the damaged ones that an enhancer was given


def save_scores(run: Run, summary: Mapping[str, Any], cards: Mapping[str, Scorecard]) -> Run:
    with run.project.transaction() as db:
        db.execute("DELETE FROM measurements WHERE run = ?", [run.id])
        for name, card in cards.items():
            db.execute("INSERT INTO measurements VALUES (?, ?, ?)", [run.id, name, json.dumps(asdict(card))])
        db.execute("UPDATE runs SET scores = ? WHERE id = ?", [json.dumps(summary), run.id])
    return get_run(run.project, run.id)


def scorecards(run: Run) -> dict[str, Scorecard]:
    """The real recordings, the base, and the checkpoints in the order of training."""
    rows = run.project.query("SELECT voice, scorecard FROM measurements WHERE run = ? ORDER BY rowid", run.id)
    return {row["voice"]: Scorecard(**json.loads(row["scorecard"])) for row in rows}
