"""The jobs that train."""

KINDS = {
    "estimate": "voicekiln.runs.pipeline:estimate_run",
    "train": "voicekiln.runs.pipeline:train_run",
    "pipeline": "voicekiln.runs.pipeline:train_from_spec",
}
