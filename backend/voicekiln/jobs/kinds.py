"""What a worker can be asked to do. Each kind names a function `f(project, progress, **arguments) -> dict`."""

from voicekiln.dataset.jobs import KINDS as DATASET_KINDS
from voicekiln.runs.jobs import KINDS as RUN_KINDS
from voicekiln.scoring.jobs import KINDS as LISTENING_KINDS
from voicekiln.tokenizers.jobs import KINDS as TOKEN_KINDS

# Within a project the jobs of one lane take turns, while lanes run side by side: clips can be edited during a run.
LANES = {
    "dataset": DATASET_KINDS,
    "tokens": TOKEN_KINDS,
    "training": RUN_KINDS,
    "listening": LISTENING_KINDS,
    "archive": {"pack": "voicekiln.project.archive:pack_for_download"},
}


def lane_of(kind: str) -> str | None:
    return next((lane for lane, kinds in LANES.items() if kind in kinds), None)


def function_of(kind: str) -> str:
    return next(kinds[kind] for kinds in LANES.values() if kind in kinds)
