"""What format 3 does to the narrations that format 2 holds as files. An interrupted upgrade can be repeated."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlite_utils import Database

from voicekiln.files import fingerprint, move, read_json, remove, replacing, write_json


def pin_voices(db: Database) -> None:
    """A book named its run's export, whichever that was. Now it names the version, and its takes go by that."""
    project = Path(db.execute("PRAGMA database_list").fetchone()[2]).parent
    row = db.execute("SELECT value FROM facts WHERE key = 'pronunciations'").fetchone()
    for file in project.glob("narration/[!.]*/state.json"):
        if "format" in (state := _stored(file) or {}):
            delivery, sound = _pin(db, file.parent, state["delivery"])
            cast = {"": {"delivery": delivery, "sound": sound}}
            written, made = state.get("written"), state.pop("files", [])
            script = _stored(file.with_name("script.json"))
            if script:
                written = _repin_script(file.parent, script, cast, written)
            state |= {
                "file": state["name"],
                "chapters": "all",
                "cast": cast,
                "details": {},
                "suffixes": list(filter(None, [state.pop("format"), state.pop("subtitles")])),
                "written": written,
                "checked": written if state.get("checked") == state.get("written") else None,
                "pending": not written,
                "outputs": {Path(name).name: written for name in made},
                "pronunciations": fingerprint(json.loads(row[0]) if row else {}),
            }
            del state["delivery"]
            write_json(file, state)
        remove(file.with_name("script.json"))


def _pin(db: Database, folder: Path, delivery: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """The delivery and the sound. They stay as they are if the weights that spoke can no longer be named."""
    _, delivery, sound = _stored(folder / "script.json") or (None, delivery, "")
    run_id, _, part = delivery["voice"].partition("/")
    sql = (
        "SELECT runs.created_at, steps, voice, exports.created_at FROM runs LEFT JOIN exports ON run = id WHERE id = ?"
    )
    if not (found := db.execute(sql, [run_id]).fetchone()):
        return delivery, sound
    created_at, steps, exported, exported_at = found
    if sound and sound != fingerprint(created_at, {"export": exported_at, "last": steps}.get(part), delivery):
        return delivery, sound
    pinned = delivery | {"voice": exported if part == "export" and exported else delivery["voice"]}
    write_json(
        folder / "kept_version.json", {"version": pinned["voice"], "title": _stored(folder / "state.json")["name"]}
    )
    return pinned, fingerprint(created_at, steps if pinned["voice"].endswith("/last") else None, pinned)


def _repin_script(folder: Path, script: list[Any], cast: dict[str, Any], written: str | None) -> str | None:
    """Renames the takes. Returns what `written` becomes, which is still the script's digest if it was."""
    sound = cast[""]["sound"]
    (rows, _, earlier_sound), edits = script, _stored(folder / "edits.json") or {}
    fields = ("id", "written", "spoken", "pause_s", "chapter", "take")
    lines = [dict(zip(fields, row, strict=True)) | edits.get(row[0], {}) for row in rows]
    for spoken, take in {(line["spoken"], line["take"]) for line in lines}:
        for suffix in (".flac", ".json"):
            old, new = (
                folder.parent / f"takes/{fingerprint(each, spoken, take)}{suffix}" for each in (earlier_sound, sound)
            )
            with suppress(FileNotFoundError):  # never spoken, or shared with a book that came first
                move(old, new)
    head = {"id": fingerprint(rows, cast), "length": len(rows), "cast": cast}
    with replacing(folder / "script.jsonl") as partial:
        partial.write_text("".join(f"{json.dumps(row)}\n" for row in [head, *rows]), encoding="utf-8")
    edited = [list(line.values()) for line in lines]
    return fingerprint(head["id"], edits) if written == fingerprint(earlier_sound, edited) else written


def _stored(file: Path) -> Any:
    try:
        return read_json(file)
    except (FileNotFoundError, ValueError):
        return None
