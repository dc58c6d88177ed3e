"""Copies of the project that commit dedf859 made."""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

HERE = Path(__file__).parent
EXPECTED = json.loads((HERE / "format_1.json").read_text())


def copy_into(folder):
    """The project files, recordings and base, with the project in projects/ada and in ada.zip."""
    with tarfile.open(HERE / "format_1.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def rows(project_folder, sql):
    with closing(sqlite3.connect(project_folder / "project.db")) as db:
        return [list(row) for row in db.execute(sql)]
