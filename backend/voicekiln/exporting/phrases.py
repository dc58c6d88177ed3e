"""Saved phrases for other communication aids: as named WAVs, and as an Open Board Format package."""

import json
import math
import zipfile
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import soundfile
from pathvalidate import sanitize_filename

from voicekiln.errors import InputError
from voicekiln.files import replacing
from voicekiln.project.project import Project
from voicekiln.speaking.client import SynthesisClient
from voicekiln.speaking.conversation import phrase_sound
from voicekiln.speaking.phrases import Phrase, list_phrases

BOARD_FORMAT = "open-board-0.1"
MOST_ROWS = 4  # OptiKey drops the top row of five or more
FEWEST_COLUMNS = 4
LONGEST_NAME = 60  # so that a folder and a file fit Windows' paths

Groups = Mapping[str, Sequence[tuple[Phrase, Path]]]


def export_wavs(speaker: SynthesisClient, project: Project) -> Path:
    """A zip with a folder for each group, and in it a file named after each phrase."""
    return _export(speaker, project, "wavs", _write_wavs)


def export_board(speaker: SynthesisClient, project: Project) -> Path:
    """A board for each group, and with several groups a first board that leads to them."""
    return _export(speaker, project, "board", lambda archive, groups: _write_boards(archive, groups, project))


def _export(
    speaker: SynthesisClient, project: Project, name: str, write: Callable[[zipfile.ZipFile, Groups], None]
) -> Path:
    if not (phrases := list_phrases(project)):
        raise InputError("There are no phrases to export. Save one first.")
    groups = {
        group_name: [(phrase, _sound(speaker, project, phrase)) for phrase in members]
        for group_name, members in groupby(phrases, lambda phrase: phrase.group_name)
    }
    target = project.path(f"exports/phrases-{name}.zip")
    with replacing(target, durable=False) as partial, zipfile.ZipFile(partial, "w", strict_timestamps=False) as archive:
        write(archive, groups)
    return target


def _sound(speaker: SynthesisClient, project: Project, phrase: Phrase) -> Path:
    try:
        return phrase_sound(speaker, project, phrase)
    except InputError as error:
        raise InputError(f'"{phrase.text[:LONGEST_NAME]}" cannot be exported. {error}') from error


def _write_wavs(archive: zipfile.ZipFile, groups: Groups) -> None:
    for folder, members in zip(_file_names(list(groups)), groups.values(), strict=True):
        for name, (_, sound) in zip(_file_names([phrase.text for phrase, _ in members]), members, strict=True):
            archive.write(sound, f"{folder}/{name}.wav")


def _file_names(texts: Sequence[str]) -> list[str]:
    """Valid on every system, and different even where case is ignored."""
    names: dict[str, str] = {}
    for text in texts:
        short = text[:LONGEST_NAME].strip(". ")
        name = stem = sanitize_filename(short, platform="universal", max_len=200).strip(". ") or "phrase"
        number = 1
        while name.casefold() in names:
            number += 1
            name = f"{stem} ({number})"
        names[name.casefold()] = name
    return list(names.values())


def _write_boards(archive: zipfile.ZipFile, groups: Groups, project: Project) -> None:
    boards, links = [], []
    for number, (group_name, members) in enumerate(groups.items(), 1):
        buttons: list[dict[str, Any]] = []
        sounds = []
        for phrase, file in members:
            key = f"{phrase.id:06d}"  # of one length, since OptiKey matches ids by substring
            path, seconds = f"sounds/{key}.wav", math.ceil(soundfile.info(file).duration)
            archive.write(file, path)
            buttons.append({"id": key, "label": phrase.text, "sound_id": key})
            sounds.append({"id": key, "path": path, "content_type": "audio/wav", "duration": seconds})
        if len(groups) > 1:
            buttons.append(_link("home", "⌂"))
        boards.append(_board(f"group-{number:04d}", group_name, buttons, sounds, project.language))
        links.append(_link(boards[-1]["id"], group_name))
    if len(groups) > 1:
        boards.insert(0, _board("home", project.name, links, [], project.language))
    paths = {
        "boards": {board["id"]: _board_path(board["id"]) for board in boards},
        "sounds": {sound["id"]: sound["path"] for board in boards for sound in board["sounds"]},
        "images": {},
    }
    for board in boards:
        archive.writestr(_board_path(board["id"]), json.dumps(board))
    manifest = {"format": BOARD_FORMAT, "root": _board_path(boards[0]["id"]), "paths": paths}
    archive.writestr("manifest.json", json.dumps(manifest))


def _board(key: str, name: str, buttons: list[Any], sounds: list[Any], language: str) -> dict[str, Any]:
    columns = max(min(FEWEST_COLUMNS, len(buttons)), math.ceil(len(buttons) / MOST_ROWS))
    cells = [button["id"] for button in buttons] + [None] * (-len(buttons) % columns)
    order = [cells[start : start + columns] for start in range(0, len(cells), columns)]
    return {
        "format": BOARD_FORMAT,
        "id": key,
        "name": name,
        "locale": language.replace("_", "-"),
        "buttons": buttons,
        "grid": {"rows": len(order), "columns": columns, "order": order},
        "images": [],
        "sounds": sounds,
    }


def _link(key: str, label: str) -> dict[str, Any]:
    return {"id": f"to-{key}", "label": label, "load_board": {"id": key, "path": _board_path(key)}}


def _board_path(key: str) -> str:
    return f"boards/{key}.obf"
