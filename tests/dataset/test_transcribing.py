"""Whisper's real code runs here on a tiny random model. Where the words matter, a stand-in supplies them."""

import numpy as np
import pytest

from tests.dataset.making import RATE, Notes, bring, flags, reasons, rows, spoken, talk, write
from voicekiln.dataset.checks.flags import refresh_flags
from voicekiln.dataset.checks.text_check import cross_check, share_out
from voicekiln.dataset.editor import edits
from voicekiln.dataset.languages import GUESSED, other_language
from voicekiln.dataset.transcripts import transcribe
from voicekiln.dataset.transcripts.whisper import CUT_SHORT, Heard, Transcriber, likeliest_language
from voicekiln.errors import InputError, Stopped
from voicekiln.progress import SILENT
from voicekiln.workflows import dataset_jobs, runs
from voicekiln.workflows.dataset_jobs import add_recordings
from voicekiln.workflows.spec import checked_spec


def test_a_batch_gives_what_each_sound_gives_alone(tiny_whisper):
    whisper = Transcriber(tiny_whisper)
    sounds = [(spoken(1, 0), RATE), (spoken(2.5, 1), RATE), (spoken(1.5, 2), RATE)]
    together = whisper.transcribe(sounds, "de_DE")
    assert [heard.text for heard in together] == [whisper.transcribe([sound], "de")[0].text for sound in sounds]
    assert len({heard.text for heard in together}) > 1
    assert whisper.transcribe(sounds[:1])[0].language in ("en", "de")
    with pytest.raises(InputError, match="does not know the language"):
        whisper.transcribe(sounds, "xx")


def test_a_texts_likelihood_is_the_one_that_the_whole_model_gives(tiny_whisper, monkeypatch):
    """The encoder is run layer by layer, to take less than 30 s."""
    import torch

    monkeypatch.setattr("voicekiln.devices.cpu_has_bf16", lambda: False)
    whisper, sound = Transcriber(tiny_whisper), np.resize(spoken(1, 0), 30 * RATE - 1)
    tokens = [whisper._tokenizer.encode(text, add_special_tokens=False) for text in (" abc de", " f")]
    with torch.inference_mode():
        states = whisper._encode_unpadded([sound])
        torch.testing.assert_close(states, whisper._encode(sound))
        found = whisper._log_probabilities(states.expand(2, -1, -1), tokens, "de")
        for each, log_probabilities in zip(tokens, found, strict=True):
            labels = torch.tensor([whisper._prompt("de") + each])
            logits = whisper._model(encoder_outputs=(states,), labels=labels).logits[0].log_softmax(-1)
            assert log_probabilities == pytest.approx(logits[range(len(logits)), labels[0]][3:].numpy(), abs=1e-4)
    assert whisper.fits([np.zeros(RATE - 1, np.float32)], ["abc"], "en") == pytest.approx([0], abs=1e-4)


def test_loose_clips_get_text_from_the_chosen_model(tmp_path, project, tiny_whisper):
    data = write(tmp_path / "data", {"a.wav": 0, "b.wav": 1, "b.txt": "Given."})
    with pytest.raises(InputError, match='Did you mean "small"'):
        bring(project, data, transcribe=True, whisper="smal")
    with pytest.raises(InputError, match="not a whole Whisper"):
        bring(project, data, transcribe=True, whisper=str(data))
    bring(project, data, transcribe=True, whisper=tiny_whisper)
    assert [row["text_by"] for row in rows(project)] == ["whisper", "given"]
    assert set(rows(project)[0]["text"]) <= set("abcdefgh \ufffd")


def writing(whisper, monkeypatch, token, rate):
    """Makes the model write this token `rate` times for each second of sound, and then end."""
    import torch

    monkeypatch.setattr(whisper, "_encode", lambda window: torch.tensor([[len(window) / 16000 * rate + 1]]))

    def next_logits(states, tokens, cache):
        states -= 1
        chosen = torch.where(states[:, 0] >= 0, *whisper._tokenizer.convert_tokens_to_ids([token, "<|endoftext|>"]))
        return torch.nn.functional.one_hot(chosen, whisper._model.config.vocab_size) * 20.0

    monkeypatch.setattr(whisper, "_next_logits", next_logits)


@pytest.mark.parametrize(("token", "seconds", "whole"), [("à", 4, True), ("à", 15, True), ("a", 4, False)])
def test_a_script_of_many_tokens_is_written_to_its_end(tiny_whisper, monkeypatch, token, seconds, whole):
    whisper, written = Transcriber(tiny_whisper), []
    writing(whisper, monkeypatch, token, rate=35)
    monkeypatch.setattr(whisper._tokenizer, "decode", lambda tokens, **_: written.extend(tokens[:-1]) or "text")
    (heard,) = whisper.transcribe([(np.resize(spoken(1, 0), seconds * RATE), RATE)], "en")
    assert (heard.confidence > CUT_SHORT, len(written) >= 35 * seconds - 2) == (whole, whole)


@pytest.fixture
def ears(monkeypatch):
    """Stands in for Whisper: hears the texts in `to_say` in turn, and counts the sounds."""

    class Ears:
        to_say, heard, language, confidence = [], 0, "en", 0.9

        def transcribe(self, sounds, language):
            self.before_batch()
            self.heard += len(sounds)
            return [
                Heard(self.to_say.pop(0) if self.to_say else "Some plain words.", self.confidence, self.language)
                for _ in sounds
            ]

        def before_batch(self):
            pass

    monkeypatch.setattr(transcribe.ClipTranscriber, "load", lambda _: stand_in)
    return (stand_in := Ears())


def test_transcribing_resumes_and_never_overwrites_an_edit(tmp_path, project, ears):
    data = write(tmp_path / "data", {f"{seed}.wav": seed for seed in range(11)})

    def interfere():
        edits.set_text(project, rows(project)[0]["id"], "Typed meanwhile.")
        if ears.heard:
            raise Stopped

    ears.before_batch = interfere
    with pytest.raises(Stopped):
        bring(project, data, transcribe=True)
    assert sum(bool(row["text"]) for row in rows(project)) == 8
    ears.before_batch = lambda: None
    for _ in range(2):
        bring(project, data, transcribe=True)
        assert ears.heard == 11
    ears.to_say = ["Better words."] * 10
    bring(project, data, transcribe=True, whisper="small")
    assert [row["text"] for row in rows(project)] == ["Typed meanwhile."] + ["Better words."] * 10


def test_hallucinations_are_flagged_and_wordless_clips_explained(tmp_path, project, ears):
    ears.to_say = ["Fine words.", "Thanks for watching!", "and so " * 30, " ... "]
    result = bring(project, write(tmp_path / "data", {f"{seed}.wav": seed for seed in range(4)}), transcribe=True)
    assert [set(clip["flags"]) for clip in result["clips"]] == [set(), {"hallucination"}, {"hallucination"}]
    assert "no words" in reasons(result)["3.wav"]
    edits.set_text(project, rows(project)[3]["id"], "Hm.")
    assert rows(project)[3]["state"] == "included"


def test_a_text_that_reached_the_limit_is_flagged(tmp_path, project, ears):
    ears.confidence = CUT_SHORT
    bring(project, write(tmp_path / "data", {"a.wav": 0}), transcribe=True)
    assert "reached its limit" in rows(project)[0]["flags"]


def test_speech_in_another_language_than_the_projects_is_pointed_out(tmp_path, project, ears):
    ears.language, progress = "de", Notes()
    bring(project, write(tmp_path / "data", {"a.wav": 0}), transcribe=True, progress=progress)
    assert any('the language "de"' in note for note in progress.notes)
    assert flags(project) == {"a": {"hallucination"}}


def test_slices_take_the_scripts_wording_and_follow_its_changes(tmp_path, project, ears):
    script = "Dr. Okonkwo came home late.\nHer cat, Mog, was waiting up."
    data = write(tmp_path / "data", {"talk.wav": talk([6, 6, 6])[0], "my script.txt": script})
    ears.to_say = ["dr oconquo came home late", "sorry, the phone is ringing", "her cat mog was waiting up"]
    said = [clip["text"] for clip in bring(project, data, transcribe=True)["clips"]]
    assert said == ["Dr. Okonkwo came home late.", "sorry, the phone is ringing", "Her cat, Mog, was waiting up."]
    write(data, {"my script.txt": script.replace("Mog", "Mogg")})
    assert bring(project, data, transcribe=True)["clips"][2]["text"] == "Her cat, Mogg, was waiting up."
    assert ears.heard == 3


def test_only_clips_that_a_joint_hearing_leaves_in_doubt_are_heard_alone(tmp_path, project, ears):
    manifest = "0|The first one is right.\n1|This is from elsewhere.\n2|And so is the last."
    bring(project, write(tmp_path / "data", {"0.wav": 0, "1.wav": 1, "2.wav": 2, "metadata.csv": manifest}))
    ears.to_say = ["The first one is right. Cows don't fly. And so is the last.", "Cows don't fly."]
    for _ in range(2):
        cross_check(project, SILENT)
    refresh_flags(project)
    assert (ears.heard, flags(project)) == (2, {"1": {"text"}})
    edits.set_text(project, rows(project)[1]["id"], "Cows do not fly.")
    assert flags(project) == {}


def test_words_between_two_texts_count_against_both():
    assert share_out("a b x y c d", ["a b", "c d"]) == ["a b x y", "x y c d"]


@pytest.mark.slow
def test_real_whisper_hears_a_sliced_recording_of_the_practice_voice(tmp_path, library, project):
    from voicekiln.dataset.clip_audio import load_sound
    from voicekiln.dataset.text import agreement
    from voicekiln.workflows.practice import add_practice_clips

    progress = Notes()
    assert add_practice_clips(project, progress, 7)["added"] == 7
    assert add_practice_clips(project, progress, 7)["added"] == 0
    assert any("synthetic" in note for note in progress.notes)
    assert project.get_value("practice_voice") == "en_US-john-medium"
    sounds = [np.pad(load_sound(project, row["audio"], RATE)[0], RATE // 3) for row in rows(project)]
    data = write(tmp_path / "data", {"talk.mp3": np.concatenate(sounds)})
    clips = bring(library.create("long"), data, transcribe=True, whisper="tiny")["clips"]
    assert len(clips) > 2
    assert agreement(" ".join(row["text"] for row in rows(project)), " ".join(clip["text"] for clip in clips)) > 0.9


def test_a_guessed_language_gives_way_before_most_clips_are_written(tmp_path, project, ears):
    ears.language = "de"
    project.set_value(GUESSED, True)
    add_recordings(project, SILENT, str(write(tmp_path / "data", {f"{seed}.wav": seed for seed in range(11)})))
    assert project.language == "de" and other_language(project) is None and flags(project) == {}
    assert written_by(project) == [("openai/whisper-small", "de")]
    assert ears.heard == 6 + 11


def written_by(project):
    return [tuple(row.values()) for row in project.query("SELECT DISTINCT model, language FROM sound_words")]


@pytest.mark.parametrize(("language", "size", "heard"), [("en", "base", 11), ("es", "small", 6 + 11)])
def test_a_right_guess_gets_its_languages_whisper_for_every_clip(tmp_path, project, ears, language, size, heard):
    ears.language = language
    project.set_value("language", language)
    project.set_value(GUESSED, True)
    add_recordings(project, SILENT, str(write(tmp_path / "data", {f"{seed}.wav": seed for seed in range(11)})))
    assert (written_by(project), ears.heard) == ([(f"openai/whisper-{size}", language)], heard)


@pytest.mark.parametrize(("whisper", "again"), [(None, None), ("tiny", "openai/whisper-tiny")])
def test_a_new_language_takes_its_own_whisper_unless_one_was_chosen(
    tmp_path, project, ears, monkeypatch, whisper, again
):
    bring(project, write(tmp_path / "data", {"a.wav": 0}), transcribe=True, whisper=whisper)
    started = []
    monkeypatch.setattr(dataset_jobs, "submit", lambda _, kind, **arguments: started.append(arguments))
    dataset_jobs.set_language(project, "es")
    assert started == [{"size": again, "language": "es"}]


SPANISH = "La casa de mi abuela tiene un jardín muy grande, donde los niños juegan todas las tardes después de comer."


@pytest.mark.parametrize("texts", [{}, {"0.txt": SPANISH, "1.txt": SPANISH}], ids=["heard", "read"])
@pytest.mark.parametrize(
    ("given", "taken", "other"), [(None, "es", None), ("en", "en", "es"), ("es_MX", "es_MX", None)]
)
def test_project_json_needs_no_language_but_its_own_wins(
    tmp_path, library, ears, monkeypatch, texts, given, taken, other
):
    ears.language = "es"
    write(tmp_path / "data", {"0.wav": 0, "1.wav": 1} | texts)
    monkeypatch.setattr(runs, "submit", lambda project, _, spec: runs.prepare_from_spec(project, SILENT, spec))
    spec = checked_spec({"name": "bea", "data": "data", "language": given}, tmp_path)
    project, _ = runs.submit_spec(library, spec, "prepare")
    assert (project.language, other_language(project)) == (taken, other)


def test_choosing_the_guessed_language_makes_it_the_users(tmp_path, project, ears):
    ears.language = "de"
    project.set_value(GUESSED, True)
    dataset_jobs.set_language(project, "en")
    add_recordings(project, SILENT, str(write(tmp_path / "data", {"a.wav": 0})))
    assert (project.language, other_language(project)) == ("en", "de")


@pytest.mark.parametrize(
    ("chances", "expected", "heard"),
    [
        ({"es": 0.59, "en": 0.01}, "en", "es"),  # Spanish in a noisy memo
        ({"zh": 0.75, "en": 0.07}, "en", "en"),  # English with an accent
        ({"zh": 0.75, "en": 0.07}, None, "zh"),
    ],
)
def test_another_language_is_heard_by_its_odds_against_the_expected_one(chances, expected, heard):
    assert likeliest_language({code: np.log(chance) for code, chance in chances.items()}, expected) == heard
