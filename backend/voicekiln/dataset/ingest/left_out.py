"""The stored record of what imports left out."""

import json
from collections.abc import Iterable, Sequence

from sqlite_utils import Database

from voicekiln.dataset.history import DELETED_TAKES
from voicekiln.dataset.rejections import Kind, Rejection
from voicekiln.project.project import Project


def record_rejections(
    project: Project, rejected: Sequence[Rejection], offered: Iterable[str], *, from_spec: bool
) -> None:
    """Replace what earlier imports said: about all of the listed data, or else about the `offered` sources."""
    with project.transaction() as db:
        stale = "listed" if from_spec else "source IN (SELECT value FROM json_each(:offered))"
        sources = json.dumps([*offered, *(rejection.source for rejection in rejected)])
        db.execute(f"DELETE FROM rejections WHERE take IS NULL AND {stale}", {"offered": sources})
        insert_rejections(db, rejected, from_spec, None)


def stored_rejections(project: Project) -> list[Rejection]:
    rows = project.query(
        "SELECT source, reason, kind FROM rejections "
        f"WHERE take IS NULL OR take NOT IN (SELECT key FROM takes WHERE withdrawn UNION {DELETED_TAKES}) "
        "ORDER BY rowid"
    )
    return [Rejection(row["source"], row["reason"], Kind(row["kind"])) for row in rows]


def rejections_revision(project: Project) -> object:
    """Changes whenever `stored_rejections` does, and is cheap to poll."""
    return project.query("SELECT count(*), total(length(reason)), (SELECT number FROM clip_revision) FROM rejections")


def insert_rejections(db: Database, rejected: Iterable[Rejection], from_spec: bool, take: str | None) -> None:
    rows = [(rejection.source, rejection.reason, from_spec, take, rejection.kind) for rejection in rejected]
    db.conn.executemany("INSERT OR IGNORE INTO rejections VALUES (?, ?, ?, ?, ?)", rows)
