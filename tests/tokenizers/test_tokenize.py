import pytest

from voicekiln.dataset.clips import included_clips
from voicekiln.errors import InputError
from voicekiln.progress import SILENT
from voicekiln.workflows import tokenize
from voicekiln.workflows.tokenize import last_summary, preview_clip, stored_preview, tokenize_clips


def test_every_clip_is_tokenized_or_explained_and_only_once(stocked_project, tiny_settings, monkeypatch):
    monkeypatch.setattr(tokenize, "PREVIEW_AHEAD_S", -1)
    project, values = stocked_project, tiny_settings() | {"max_clip_seconds": 1.62}
    first, second, third, *_, last = included_clips(project)
    with project.connect() as db:
        db.execute("UPDATE clips SET text = NULL WHERE id = ?", [second.id])
    assert tokenize_clips(project, SILENT, "piper", values) == {"tokenized": 10, "newly_encoded": 10, "skipped": 2}
    summary = last_summary(project, "piper")
    reasons = dict(summary.skipped)
    assert "no transcript" in reasons[second.id] and "longer than max_clip_seconds" in reasons[last.id]

    assert stored_preview(project, summary, first) and not stored_preview(project, summary, third)
    preview_clip(project, SILENT, "piper", third.id)
    assert "ɡˈæp" in stored_preview(project, summary, third)["text"]["Phonemes"]
    with pytest.raises(InputError, match="edited or left out"):
        preview_clip(project, SILENT, "piper", 999)

    assert summary.is_current(project)
    with project.connect() as db:
        db.execute("UPDATE clips SET text = 'Other words.' WHERE id = ?", [first.id])
    assert not summary.is_current(project)
    assert tokenize_clips(project, SILENT, "piper", values)["newly_encoded"] == 1
