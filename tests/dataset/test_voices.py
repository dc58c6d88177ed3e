"""Telling voices apart, on embeddings that scatter as real ones do: the more, the shorter the clip."""

import numpy as np
import pytest

from tests.dataset.making import flags, rows, spoken, write
from voicekiln.dataset.checks import voices
from voicekiln.dataset.checks.flags import refresh_flags
from voicekiln.dataset.checks.speaker_clusters import cluster
from voicekiln.dataset.editor import edits
from voicekiln.dataset.editor.microphone import keep_take
from voicekiln.errors import InputError
from voicekiln.progress import SILENT
from voicekiln.workflows.dataset_jobs import add_recordings, keep_one_voice

CENTRES = dict(zip(("host", "guest", "caller"), np.random.default_rng(0).normal(0, 2.5, (3, 200)), strict=True))


def embedding(speaker, seed, seconds=3):
    return CENTRES[speaker] + np.random.default_rng(seed + 1).normal(0, np.sqrt(3 / seconds), 200)


def test_short_clips_stay_with_their_speaker_and_three_of_another_are_one_voice():
    seconds = np.array([1.2, 1.5] + [3.0] * 21)
    speakers = ["host"] * 20 + ["guest"] * 3
    vectors = np.array([embedding(speakers[index], index, seconds[index]) for index in range(23)])
    assert len(set(cluster(vectors[:20], seconds[:20]))) == 1
    labels = cluster(vectors, seconds)
    assert list(labels) == [labels[0]] * 20 + [labels[20]] * 3 and labels[0] != labels[20]


@pytest.fixture
def add(tmp_path, project, monkeypatch):
    """Imports a clip for each of these speakers. A recorded take is the caller's."""

    def embeddings(_project, files, _progress):
        by_audio = {row["audio"]: row for row in rows(project)}
        speakers = [by_audio[audio]["name"].split("-")[-1] for audio in files]
        return np.array([embedding(name if name in CENTRES else "caller", seed) for seed, name in enumerate(speakers)])

    def adding(*speakers):
        numbered = enumerate(speakers, first := len(rows(project)))
        files = {f"{seed:02d}-{speaker}.wav": spoken(2.5, seed) for seed, speaker in numbered}
        add_recordings(project, SILENT, str(write(tmp_path / str(first), files)), needs_text=False)

    monkeypatch.setattr(voices, "_embeddings", embeddings)
    return adding


def strangers(project):
    return [name for name, kinds in flags(project).items() if "voice" in kinds]


def test_an_interview_falls_into_its_voices_and_one_can_be_kept(project, add):
    add(*["host"] * 5, *["guest"] * 12, "caller")
    assert voices.group_voices(project, SILENT) == 3
    assert [row["voice"] for row in rows(project)] == [2] * 5 + [1] * 12 + [3]
    assert voices.keep_voice(project, 2) == 13
    assert voices.keep_voice(project, 1) == 5
    assert [row["voice"] for row in rows(project) if row["state"] == "included"] == [1] * 12


def test_no_stranger_gets_in_after_the_check(tmp_path, project, add):
    add(*["host"] * 10)
    voices.group_voices(project, SILENT)
    add("guest")
    assert strangers(project) == ["10-guest"]
    keep_take(project, write(tmp_path, {"take.wav": spoken(2.5, 20)}) / "take.wav", "")
    for index, message in [(9, "different voices"), (10, "after the voice check")]:
        with pytest.raises(InputError, match=message):
            edits.merge_with_next(project, rows(project)[index]["id"])
    assert keep_one_voice(project, SILENT, 1) == {"excluded": 2}


def test_using_a_clip_overrules_the_check_for_good(project, add):
    add(*["host"] * 10, "guest")
    assert keep_one_voice(project, SILENT, 1) == {"excluded": 1}
    edits.use_clip(project, rows(project)[10]["id"])
    assert strangers(project) == []
    assert voices.group_voices(project, SILENT) == 1 and voices.keep_voice(project, 1) == 0
    edits.merge_with_next(project, rows(project)[9]["id"])
    refresh_flags(project)
    assert strangers(project) == []
