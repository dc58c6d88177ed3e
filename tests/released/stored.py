"""Copies of the projects that commits dedf859 (format 1) and 0dd4f5d (format 2) made."""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

HERE = Path(__file__).parent
EXPECTED = json.loads((HERE / "format_1.json").read_text())
EXPECTED_2 = json.loads((HERE / "format_2.json").read_text())


def copy_into(folder, number=1):
    """The project files, recordings and base. Format 1 is in projects/ada and ada.zip, and format 2 in projects/bea."""
    with tarfile.open(HERE / f"format_{number}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def rows(project_folder, sql):
    with closing(sqlite3.connect(project_folder / "project.db")) as db:
        return [list(row) for row in db.execute(sql)]
