"""What format 3 does to the runs and exports that earlier formats hold."""

import json
from typing import Any

from sqlite_utils import Database

# By recipe ("*" is every one): what runs did before these settings existed.
EARLIER_SETTINGS: dict[str, dict[str, Any]] = {
    "*": {"normalize_text": False},
    "piper": {"remove_room": False, "method": "vits"},
}
RETRAINED_DIFFERENTLY = ("kokoro",)  # recipes whose tokens or losses have changed
RESUMES_DIFFERENTLY = (
    "An earlier Voicekiln began this run, and trained differently. The run goes on from its last checkpoint, "
    "but not exactly as it would have."
)


def complete_run_settings(db: Database) -> None:
    """A run gets every setting written out, and no longer counts its parent's automatic choices as asked for."""
    earlier: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {}
    for run in list(db.query("SELECT * FROM runs ORDER BY rowid")):
        requested = json.loads(run["requested"])
        settings = EARLIER_SETTINGS["*"] | EARLIER_SETTINGS.get(run["recipe"], {}) | json.loads(run["settings"])
        parent = (settings.get("continue_from") or settings.get("start_from") or "").partition("/")[0]
        asked, chosen = earlier.get(parent, ({}, {}))
        requested |= {name: value for name, value in asked.items() if requested.get(name) == chosen.get(name)}
        earlier[run["id"]] = requested, settings
        columns = [json.dumps(requested), json.dumps(settings), run["id"]]
        db.execute("UPDATE runs SET requested = ?, settings = ? WHERE id = ?", columns)
        if run["recipe"] in RETRAINED_DIFFERENTLY and run["steps"] and not run["trained"]:
            db.execute(
                "INSERT INTO notes (job, text, warning) "
                "SELECT job, ?, 1 FROM run_jobs WHERE run = ? ORDER BY job DESC LIMIT 1",
                [RESUMES_DIFFERENTLY, run["id"]],
            )


def record_voice_in_use(db: Database) -> None:
    """Until now the export of the newest run spoke."""
    db.execute(
        "INSERT INTO in_use (run, version) "
        "SELECT run, voice FROM exports JOIN runs ON runs.id = run ORDER BY runs.created_at, runs.rowid"
    )
