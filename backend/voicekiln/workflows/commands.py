from voicekiln.workflows.reports import project_report
from voicekiln.workflows.runs import prepare_from_spec
from voicekiln.workflows.runs import train_from_spec as _train

__all__ = ["prepare_from_spec", "project_report"]


def train_from_spec(project, progress, spec):  # type: ignore[no-untyped-def]
    return _train(project, progress, {"name": project.name} | spec)
