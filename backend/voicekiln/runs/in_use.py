"""Which versions are in use: the project's own, and those that books keep.

A version is the name of a checkpoint, or a run's `/last`. It is never `/export`, which stands for other weights each
time that the run is exported.
"""

from contextlib import suppress
from pathlib import Path

from voicekiln.contract.recipe import ModelKind
from voicekiln.contract.registry import all_recipes
from voicekiln.files import read_json, write_json
from voicekiln.project.project import Project
from voicekiln.project.read_cache import cached_per_poll
from voicekiln.runs.records import CheckpointRef

_CLAIM = "kept_version.json"


@cached_per_poll
def versions_in_use(project: Project) -> dict[ModelKind, str]:
    """One for each kind of model, so that an enhancer does not take the place of a voice."""
    recipes = all_recipes()
    rows = project.query("SELECT recipe, version FROM in_use JOIN runs ON runs.id = run ORDER BY turn")
    return {recipes[row["recipe"]].kind: row["version"] for row in rows if row["recipe"] in recipes}


def record_in_use(project: Project, version: str) -> None:
    with project.transaction() as db:
        row = [CheckpointRef.parse(version).run_id, version]
        db.execute("INSERT OR REPLACE INTO in_use (run, version) VALUES (?, ?)", row)


def speed_in_use(project: Project) -> float:
    return project.get_value("speed", 1.0)


def keep_version(folder: Path, version: str, title: str) -> None:
    """For the book in `narration/<id>/`. The version cannot be deleted while that folder is there."""
    write_json(folder / _CLAIM, {"version": version, "title": title})


def books_by_version(project: Project) -> dict[str, list[str]]:
    titles: dict[str, list[str]] = {}
    for file in sorted(project.path("narration").glob(f"[!.]*/{_CLAIM}")):
        with suppress(FileNotFoundError, ValueError):
            claim = read_json(file)
            titles.setdefault(claim["version"], []).append(claim["title"])
    return titles


def kept_versions(project: Project) -> dict[str, str]:
    """Those that must stay speakable, with the reason."""
    books = {version: f'the book "{titles[0]}" is read in it' for version, titles in books_by_version(project).items()}
    return books | {version: f"it is the {kind.noun} in use" for kind, version in versions_in_use(project).items()}
