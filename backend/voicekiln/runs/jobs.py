"""The jobs that train."""

KINDS = {
    "estimate": "voicekiln.workflows.estimate:estimate_run",
    "train": "voicekiln.workflows.train:train_run",
    "pipeline": "voicekiln.workflows.commands:train_from_spec",
    "prepare_spec": "voicekiln.workflows.commands:prepare_from_spec",
}
