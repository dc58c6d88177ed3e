"""What format 3 does to the runs, exports and jobs that earlier formats hold."""

import json
import re
from pathlib import Path
from typing import Any

from sqlite_utils import Database

from voicekiln.files import checksum, remove, replacing
from voicekiln.project.store import get_value

# By recipe ("*" is every one): what runs did before these settings existed.
EARLIER_SETTINGS: dict[str, dict[str, Any]] = {
    "*": {"normalize_text": False},
    "piper": {
        "remove_room": False,
        "method": "vits",
        "teacher": None,
        "steps_with_teacher": None,
        "post_filter": False,
        "feature_model": None,
    },
    "kokoro": {"feature_model": None, "post_filter": False, "steps_for_one_minute": None},
}
INEXACT_RESUME = (
    "An earlier Voicekiln began {run}. It goes on from its last checkpoint, but not exactly as it would have: its "
    "clips are now prepared or measured differently, so its curves may jump there."
)
EXCLUSIONS = {
    "Whisper heard no words in it: type its text to use it": "no_words",
    "it is in another voice than the one that was kept": "another_voice",
}
ADVICE_OPENINGS = {
    "It is good": "good",
    "Judge it by ear": "unmeasured",
    "Record more": "record_more",
    "Find a quieter room": "quieter_room",
    "Train longer": "train_longer",
}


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


def warn_of_inexact_resumes(db: Database) -> None:
    """The pitch tracker, Kokoro's alignment and the rules for reading shorthand have changed."""
    sql = "SELECT id, recipe, settings, max(job) AS job FROM runs JOIN run_jobs ON run = id WHERE steps AND NOT trained"
    for run in list(db.query(f"{sql} GROUP BY id")):
        reads_shorthand = run["recipe"] == "valle" and json.loads(run["settings"])["normalize_text"]
        if run["recipe"] in ("kokoro", "piper", "soundstorm") or reads_shorthand:
            db.table("notes").insert({"job": run["job"], "text": INEXACT_RESUME.format(run=run["id"]), "warning": 1})


def add_codes(db: Database) -> None:
    """These facts were stored only as English sentences."""
    for sentence, code in EXCLUSIONS.items():
        for table, column in [("clips", "reason"), ("clip_edits", "before"), ("facts", "value")]:  # with Undo and Redo
            db.execute(
                f"UPDATE {table} SET {column} = replace({column}, ?1, ?2) WHERE instr({column}, ?1)", [sentence, code]
            )
    for opening, code in ADVICE_OPENINGS.items():
        db.execute(
            "UPDATE runs SET scores = json_set(scores, '$.advice_code', ?) "
            "WHERE json_extract(scores, '$.advice') LIKE ?",
            [code, f"{opening}%"],
        )
    db.execute(
        "UPDATE exports SET proof = json_set(proof, '$.unheard', json('true')) "
        "WHERE json_extract(proof, '$.warning') LIKE '%Whisper was not available%'"
    )
    db.execute("UPDATE jobs SET error_code = 'clips' WHERE error LIKE '%Dataset tab%'")
    db.execute(
        "UPDATE jobs SET error_code = 'nothing_usable' "
        "WHERE error LIKE 'No recordings were found.%' OR error LIKE 'No clip is usable.%'"
    )


def add_token_languages(db: Database) -> None:
    sql = "UPDATE facts SET value = json_insert(value, '$.language', ?) WHERE key LIKE 'tokenized:%'"
    db.execute(sql, [get_value(db, "language", "en")])


def record_voice_in_use(db: Database) -> None:
    """Until now the export of the newest run spoke."""
    db.execute(
        "INSERT INTO in_use (run, version) "
        "SELECT run, voice FROM exports JOIN runs ON runs.id = run ORDER BY runs.created_at, runs.rowid"
    )


def unquote_recordings(db: Database, folder: Path) -> None:
    """An export's check quoted a sentence from the user's recordings, and so did its model card and its zip."""
    for row in list(db.query("SELECT run, proof FROM exports")):
        proof = json.loads(row["proof"])
        if proof.get("heard") is not None and proof.get("warning"):
            proof["warning"] = "The export loads, but is hard to understand. Listen before you use it."
        proof |= {"text": "", "heard": proof.get("heard") and ""}
        db.execute("UPDATE exports SET proof = ? WHERE run = ?", [json.dumps(proof), row["run"]])
        summary = " ".join(filter(None, ["The exported files were loaded afresh and tried.", proof.get("warning")]))
        for card in _files_within(folder, f"exports/{row['run']}/README.md"):
            check = rb"(?m)(?<=^## Check of the exported files)(\s+)[^\r\n]*"
            with replacing(card) as partial:
                partial.write_bytes(re.sub(check, rb"\g<1>" + summary.encode(), card.read_bytes()))
        for archive in _files_within(folder, f"exports/{row['run']}.zip"):
            remove(archive)  # made again when it is next wanted


def drop_base_paths(db: Database, folder: Path) -> None:
    """A Bark export's config named the folder of its base, and so the user."""
    for (run_id,) in db.execute("SELECT id FROM runs WHERE recipe = 'bark'").fetchall():
        for config in _files_within(folder, f"exports/{run_id}/bark/config.json"):
            with replacing(config) as partial:
                partial.write_bytes(re.sub(rb'("_name_or_path": )"(?:[^"\\]|\\.)*"', rb'\1""', config.read_bytes()))


def add_export_checksums(db: Database, folder: Path) -> None:
    """Format 1 stored none. A model that is already damaged gets one that cannot match, so that it is made again."""
    lacking = "SELECT run, files FROM exports WHERE 'export_checksums:' || run NOT IN (SELECT key FROM facts)"
    for row in list(db.query(lacking)):
        sums = {
            file.relative_to(folder).as_posix(): checksum(file) if _is_readable(file) else -1
            for listed in json.loads(row["files"])
            for file in _files_within(folder, listed)
            if file.suffix not in (".json", ".md", ".txt")
        }
        db.execute("INSERT INTO facts VALUES (?, ?)", [f"export_checksums:{row['run']}", json.dumps(sums)])


def _files_within(folder: Path, stored: str) -> list[Path]:
    """The project may be someone else's, so a path that leads out of it gives nothing."""
    path = (folder / stored).resolve()
    found = path.rglob("*") if path.is_relative_to(folder) and path.is_dir() else [path]
    return [file for file in found if file.resolve().is_relative_to(folder) and file.is_file()]


def _is_readable(file: Path) -> bool:
    import onnx
    from google.protobuf.message import DecodeError
    from safetensors import SafetensorError, safe_open

    try:
        if file.suffix == ".onnx":
            return onnx.load(file, load_external_data=False).HasField("graph")
        if file.suffix == ".safetensors":
            safe_open(file, "np")
    except (DecodeError, SafetensorError):
        return False
    return True
