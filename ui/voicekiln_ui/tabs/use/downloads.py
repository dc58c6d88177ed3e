"""Downloads that are made for one press."""

from pathlib import Path

from voicekiln.files import remove
from voicekiln.project.project import Project
from voicekiln_ui.access import offer
from voicekiln_ui.context import saving


def handed_over(project: Project, file: Path, name: str) -> str:
    """For `PageContext.download`. The project keeps no copy, which could outlive what it was made from."""
    offered = offer(project, file, name)
    remove(file)
    return saving(offered)
