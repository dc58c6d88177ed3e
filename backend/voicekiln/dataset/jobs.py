"""The dataset's slow work, by job kind. The names are strings so that reading this list imports nothing."""

KINDS = {
    "import": "voicekiln.dataset.work:add_recordings",
    "practice": "voicekiln.dataset.practice:add_practice_clips",
    "transcribe": "voicekiln.dataset.work:transcribe",
    "check": "voicekiln.dataset.work:check",
    "clean": "voicekiln.dataset.cleaning:clean_clips",
    "try-cleaning": "voicekiln.dataset.cleaning:try_cleaning",
    "export-dataset": "voicekiln.dataset.exporting:export_dataset",
}
