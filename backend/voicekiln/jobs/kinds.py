"""What a worker can be asked to do. Each kind names a function `f(project, progress, **arguments) -> dict`."""

# Within a project the jobs of one lane take turns, while lanes run side by side: clips can be edited during a run.
LANES = {
    "dataset": {
        "import": "voicekiln.workflows.dataset:add_recordings",
        "practice": "voicekiln.workflows.practice:add_practice_clips",
        "transcribe": "voicekiln.workflows.dataset:transcribe",
        "check": "voicekiln.workflows.dataset:check",
        "keep-voice": "voicekiln.workflows.dataset:keep_one_voice",
        "clean": "voicekiln.workflows.clean:clean_clips",
        "try-cleaning": "voicekiln.workflows.clean:try_cleaning",
        "export-dataset": "voicekiln.dataset.editor.ljspeech_export:export_dataset",
    },
    "tokens": {
        "tokenize": "voicekiln.workflows.tokenize:tokenize_clips",
        "preview": "voicekiln.workflows.tokenize:preview_clip",
        "action": "voicekiln.workflows.tokenize:run_action",
    },
    "training": {
        "estimate": "voicekiln.workflows.estimate:estimate_run",
        "train": "voicekiln.workflows.train:train_run",
        "make": "voicekiln.workflows.runs:train_request",
        "pipeline": "voicekiln.workflows.runs:train_from_spec",
        "prepare_spec": "voicekiln.workflows.runs:prepare_from_spec",
    },
    "listening": {
        "score": "voicekiln.scoring.evaluate:score_job",
        "export": "voicekiln.exporting.export:export_job",
    },
    "narration": {"narrate": "voicekiln.narration.job:narrate_job"},
}


def lane_of(kind: str) -> str | None:
    return next((lane for lane, kinds in LANES.items() if kind in kinds), None)


def function_of(kind: str) -> str:
    return next(kinds[kind] for kinds in LANES.values() if kind in kinds)
