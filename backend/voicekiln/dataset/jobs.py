"""The dataset's slow work, by job kind. The names are strings so that reading this list imports nothing."""

KINDS = {
    "import": "voicekiln.dataset.work:add_recordings",
    "practice": "voicekiln.workflows.practice:add_practice_clips",
    "transcribe": "voicekiln.dataset.work:transcribe",
    "check": "voicekiln.dataset.work:check",
    "clean": "voicekiln.workflows.clean:clean_clips",
    "try-cleaning": "voicekiln.workflows.clean:try_cleaning",
    "export-dataset": "voicekiln.dataset.exporting:export_dataset",
}
