"""The jobs that train."""

KINDS = {
    "estimate": "voicekiln.runs.estimating:estimate_run",
    "train": "voicekiln.runs.pipeline:train_run",
    "pipeline": "voicekiln.runs.commands:train_from_spec",
    "prepare_spec": "voicekiln.runs.commands:prepare_from_spec",
}
