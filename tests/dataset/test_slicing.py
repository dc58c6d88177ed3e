import tracemalloc

import numpy as np
import pytest
import soundfile

from tests.dataset.making import RATE, bring, look, reasons, rows, talk, write
from voicekiln.audio.decode import read_audio
from voicekiln.dataset.transcripts.script_alignment import match_script

LENGTHS = [3, 0.9, 5, 2.5, 7, 1.2, 4]


def spans(result):
    return [(clip["start"], clip["end"]) for clip in result["clips"]]


def assert_whole(sentences, cuts):
    """Every sentence lies in exactly one clip, so no cut falls inside one."""
    for start, end in sentences:
        assert sum(a <= start + 0.02 and end - 0.02 <= b for a, b in cuts) == 1, (start, end, cuts)


@pytest.mark.parametrize(("pause_s", "noise"), [(0.8, 0), (0.35, 0), (0.8, 0.005)])
def test_a_long_recording_is_cut_in_its_pauses(tmp_path, project, pause_s, noise):
    samples, sentences = talk(LENGTHS, pause_s)
    samples = samples + np.random.default_rng(0).normal(0, noise, len(samples)).astype(np.float32)
    data = write(tmp_path / "data", {"talk.wav": samples})
    assert [clip["to_be_sliced"] for clip in look(data)["clips"]] == [True]
    result = bring(project, data)
    assert_whole(sentences, spans(result))
    assert all(2 <= clip["seconds"] <= 12 for clip in result["clips"])
    for clip in result["clips"]:
        original = read_audio(clip["audio"])[0][round(clip["start"] * RATE) : round(clip["end"] * RATE)]
        assert np.array_equal(read_audio(clip["stored"])[0], original)


def test_clips_of_twenty_seconds_are_split_or_explained(tmp_path, project):
    files = {
        "a.wav": talk([6, 6, 6])[0],
        "b.wav": np.sin(np.arange(20 * RATE) / 9) / 4,
        "metadata.csv": "a|Some words.\nb|More words.",
    }
    result = bring(project, write(tmp_path / "data", files))
    assert {tuple(clip["sources"]) for clip in result["clips"]} == {("metadata.csv:1",)}
    assert [clip["text"] for clip in result["clips"]] == [None] * 3  # no slice may claim the whole text
    assert "no speech with pauses" in reasons(result)["metadata.csv:2"]


def test_a_clip_that_only_silence_makes_long_keeps_its_text(tmp_path, project):
    result = bring(project, write(tmp_path / "data", {"a.wav": talk([3], 8)[0], "a.txt": "Just this."}))
    assert [(clip["text"], clip["seconds"] < 4) for clip in result["clips"]] == [("Just this.", True)]


def test_a_stretch_without_speech_is_explained_and_stays_so(tmp_path, project):
    hiss = np.random.default_rng(0).normal(0, 0.02, 12 * RATE).astype(np.float32)
    data = write(tmp_path / "data", {"talk.wav": np.concatenate([talk([4, 4])[0], hiss])})
    for _ in range(2):
        assert list(reasons(bring(project, data)).values()) == ["no speech was found here"]


def test_memory_does_not_grow_with_the_recordings_length(tmp_path, library):
    peaks = []
    for repeats in (6, 16):
        with soundfile.SoundFile(tmp_path / f"{repeats}.wav", "w", RATE, 1) as file:
            for _ in range(repeats):
                file.write(talk(LENGTHS)[0])
        project = library.create(f"p{repeats}")
        tracemalloc.start()
        bring(project, tmp_path / f"{repeats}.wav")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert len(rows(project)) >= 16 * 4
    assert peaks[1] < peaks[0] + 8e6  # the added sound alone is 19 MB


def stamp(seconds, mark=","):
    return f"00:00:{seconds:06.3f}".replace(".", mark)


def test_subtitles_are_merged_into_sentences_and_cut_in_silence(tmp_path, project):
    samples, sentences = talk([4, 3, 3], 0.6)
    (a, b), (c, d), (e, f) = sentences
    cues = [
        (0.0, 0.4, "[music]"),
        (a + 0.2, a + 2, "<i>One and</i>\n- two &amp;"),
        (a + 2, b - 0.25, "{\\an8}three."),
        (c + 0.15, d - 0.3, "ANN: Four."),
        (e - 0.1, f - 0.2, "1984"),
        (50, 52, "Too late."),
    ]
    srt = "".join(f"{n}\r\n{stamp(x)} --> {stamp(y)}\r\n{text}\r\n\r\n" for n, (x, y, text) in enumerate(cues, 1))
    data = write(tmp_path / "data", {"talk.wav": samples, "talk.en.srt": srt})
    result = look(data)
    assert [clip["text"] for clip in result["clips"]] == ["One and two & three.", "Four.", "1984"]
    assert_whole(sentences, spans(result))
    assert [reason[:20] for reason in reasons(result).values()] == ["the subtitle has no ", "it lies beyond the e"]
    for _ in range(2):
        assert spans(bring(project, data)) == spans(result)


def test_automatic_captions_give_each_word_once(tmp_path):
    samples, sentences = talk([4, 4], 0.6)
    cues = [
        (0.6, 2.59, " \none<00:00:01.000><c> two</c>"),
        (2.59, 2.6, "one two\n "),
        (2.6, 5.19, "one two\nthree<00:00:03.000><c> four</c>"),
        (5.19, 5.2, "three four\n "),
        (5.2, 9.4, "three four\nfive six"),
    ]
    blocks = (f"{stamp(x, '.')[3:]} --> {stamp(y, '.')[3:]} align:start\n{text}\n\nNOTE hm\n\n" for x, y, text in cues)
    result = look(write(tmp_path, {"talk.wav": samples, "captions.vtt": "WEBVTT\n\n" + "".join(blocks)}))
    assert " ".join(clip["text"] for clip in result["clips"]) == "one two three four five six"
    assert_whole(sentences, spans(result))


def test_speakers_in_subtitles_are_never_merged(tmp_path):
    vtt = "WEBVTT\n\nfirst\n00:00.4 --> 00:01.9\n<v Ann>So then\n\nsecond\n00:02.3 --> 00:03.8\n<v Bob>yes"
    write(tmp_path, {"talk.wav": talk([1.5, 1.5], 0.4)[0], "talk.vtt": vtt})
    assert [(clip["speaker"], clip["text"]) for clip in look(tmp_path)["clips"]] == [("Ann", "So then"), ("Bob", "yes")]


def test_audacity_labels_and_manifest_offsets_are_kept_exactly(tmp_path):
    labels = '4,5\t7,0\tSecond.\n\\\t100.0\t2000.0\n2.0\t2.0\tpoint\n5E-01\t3.000000\t"First.\n"\n7.0\t8.5\tSound 3\n'
    result = look(write(tmp_path / "a", {"talk.wav": talk([3, 4])[0], "Label Track.txt": labels}))
    assert result["layout"] == "audacity"
    assert [(c["start"], c["end"], c["text"]) for c in result["clips"]] == [
        (4.5, 7, "Second."),
        (0.5, 3, "First."),
        (7, 8.5, None),
    ]
    assert "a point" in reasons(result)["Label Track.txt:3"]
    nemo = '{"audio_filepath": "talk.wav", "offset": 1.5, "duration": 2, "text": "Hi."}'
    assert spans(look(write(tmp_path / "b", {"talk.wav": talk([3, 4])[0], "manifest.json": nemo}))) == [(1.5, 3.5)]


SCRIPT = (
    "Chapter One. Mrs. Aldous-Grey opened the gate — slowly — and looked out. Nobody was on the road that day. "
    'This sentence is never read aloud by anyone at all. "Come back, Siobhan!" she called, and then she went inside.'
)


def test_a_script_lends_its_wording_despite_retakes_skips_and_asides():
    heard = {
        "Mrs Aldus Gray opened the gate slowly": "Mrs. Aldous-Grey opened the gate — slowly —",
        "and looked out": "and looked out.",
        "nobody was on the road that day": "Nobody was on the road that day.",
        "hang on, let me do that one again": None,
        "Nobody was on the rode that day.": "Nobody was on the road that day.",
        "come back shivan she called": '"Come back, Siobhan!" she called,',
        "then she went inside": "and then she went inside.",
        "": None,
    }
    assert match_script(SCRIPT, list(heard)) == list(heard.values())
    assert match_script("今日は晴れです。明日は雨でしょう。", ["今日は晴れです", "明日は飴でしょう"]) == [
        "今日は晴れです。",
        "明日は雨でしょう。",
    ]
