import numpy as np
import pytest
import soundfile
import torch

import voicekiln
from tests.support.recordings import hum, write_recordings
from tests.support.training import NoteCollector, train_here
from voicekiln.audio.decode import read_audio
from voicekiln.audio.distance import si_sdr_db
from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.dataset.clips import included_clips
from voicekiln.dataset.history import undo
from voicekiln.dataset.import_options import ImportChoices
from voicekiln.dataset.ingest.prepare import prepare
from voicekiln.errors import InputError
from voicekiln.library.projects import Library
from voicekiln.progress import SILENT
from voicekiln.recipes.enhancer import features
from voicekiln.recipes.enhancer.network import SIGMA_MIN, Condition, Network
from voicekiln.recipes.enhancer.noises import RATE, mix_at_snr
from voicekiln.recipes.enhancer.settings import SHAPES
from voicekiln.recipes.enhancer.voice import Enhancer
from voicekiln.runs.exports import CARD, export_folder, get_export
from voicekiln.scoring.assessment import assess
from voicekiln.scoring.dnsmos import Dnsmos
from voicekiln.scoring.tables import method_note, score_rows
from voicekiln.speaking.voices import NamedVoice, trained_voices
from voicekiln.workflows.clean import clean_clips, try_cleaning


def noisy_hum(seconds, rate=RATE):
    clean = hum(seconds, 170, 99, rate)
    return clean, mix_at_snr(clean, np.random.default_rng(1).standard_normal(len(clean)), 5)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Trained on clips without transcripts, and scored."""
    folder = tmp_path_factory.mktemp("trained")
    (write_recordings(folder / "recordings") / "metadata.csv").unlink()
    project = Library(folder / "projects").create("quiet")
    prepare(project, [(folder / "recordings", ImportChoices())], transcribe=False)
    settings = {"steps": 60, "crop_seconds": 0.5, "save_every": 30, "validate_every": 30, "score": True}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Dnsmos, "__init__", lambda _: None)
        patch.setattr(Dnsmos, "rate", lambda *_: [3.0])
        patch.setenv("VOICEKILN_SCORING_WHISPER", str(folder / "absent"))
        return train_here(project, "enhancer", settings | {"device": "cpu", "warmup_steps": 5})


def test_it_learns_and_its_export_is_the_checkpoint(run):
    clean, noisy = noisy_hum(2)
    voices = (NamedVoice(run, "base"), trained_voices(run)[-1], NamedVoice(run, "export"))
    base, last, exported = (voice.load().convert(Audio(noisy, RATE), SynthesisOptions()).samples for voice in voices)
    assert si_sdr_db(base, clean) == pytest.approx(5, abs=0.3) and si_sdr_db(last, clean) > 8
    assert np.array_equal(last, exported)


def test_scores_card_and_proof_speak_of_cleaning(run):
    scores, card = run.scores, (export_folder(run) / CARD).read_text(encoding="utf-8")
    assert scores["input"]["si_sdr"] == pytest.approx(5, abs=0.5)
    assert scores["recommended"]["si_sdr"] > scores["input"]["si_sdr"] + 1 and "likeness" not in scores["recommended"]
    assert scores["recommended"]["wer"] is None and not scores["warnings"]  # Whisper was not even asked for
    assert score_rows(run)[1][0] == "the noisy input" and "lack transcripts" in method_note(run)
    for words in ["audio-to-audio", "A speech enhancer", "Trained from scratch", "| Noisy input |", "after cleaning"]:
        assert words in card
    assert get_export(run).check.warning is None
    assert assess(run).tone == "good" and assess(run).scale.before == pytest.approx(5, abs=0.5)


def test_an_export_is_a_base_and_a_run_that_learned_nothing_says_so(run, stocked_project, tiny_settings):
    settings = tiny_settings("enhancer") | {"steps": 1, "learning_rate": 0, "sample_every": 0}
    train_here(stocked_project, "enhancer", settings, notes := NoteCollector())
    assert notes.heard("removes next to no noise") and notes.heard("clips are noisy")  # hums have no pauses
    based = settings | {"base": str(export_folder(run)), "size": "small"}
    assert train_here(stocked_project, "enhancer", based, notes := NoteCollector()).settings.size == "tiny"
    assert not notes.heard("removes next to no noise")
    with pytest.raises(InputError, match="not an enhancer"):
        train_here(stocked_project, "enhancer", settings | {"base": str(stocked_project.folder)})


@pytest.mark.parametrize(("rate", "seconds"), [(8000, 0.3), (22_050, 1.01), (24_000, 9), (48_000, 2)])
def test_windows_join_without_a_seam_at_any_rate_and_length(rate, seconds):
    _, noisy = noisy_hum(seconds, rate)
    result = Enhancer(Network(SHAPES["tiny"]), 0.5).convert(Audio(noisy, rate), SynthesisOptions())
    assert (result.rate, result.samples.shape) == (rate, noisy.shape)
    assert si_sdr_db(result.samples, noisy) > 40


def test_options_reach_the_sound(run):
    enhancer, noisy = NamedVoice(run, "export").load(), noisy_hum(0.6)[1]

    def cleaned(seed=0, **options):
        return enhancer.convert(Audio(noisy, RATE), SynthesisOptions(seed=seed, options=options)).samples

    assert si_sdr_db(cleaned(reduction_db=0), noisy) > 55
    assert np.array_equal(cleaned(1), cleaned(2)) and np.array_equal(cleaned(1, randomness=1), cleaned(1, randomness=1))
    for options in [
        {"randomness": 1},
        {"guidance": 1},
        {"waveform": "rebuild"},
        {"waveform": "griffin_lim"},
    ]:
        assert 0 < si_sdr_db(cleaned(**options), cleaned()) < 55, options
    assert not enhancer.convert(Audio(np.zeros(RATE, np.float32), RATE), SynthesisOptions()).samples.any()


def test_the_true_mel_gives_the_clean_sound_back():
    clean, noisy = (torch.from_numpy(sound[: 90 * features.HOP])[None] for sound in noisy_hum(1))
    truth = features.normalised_log_mel(clean)
    gains = ((truth - features.normalised_log_mel(noisy)) * features.DEVIATION).clamp(max=0).exp()
    for sound in (features.apply_mel_mask(noisy, gains), features.invert_mel(noisy, truth)):
        assert si_sdr_db(sound[0].numpy(), clean[0].numpy()) > 13


def test_the_flow_carries_noise_to_the_distribution_that_the_network_describes():
    network, mel = Network(SHAPES["tiny"]), torch.zeros(1, 40, features.BANDS)
    start = torch.randn(mel.shape, generator=torch.Generator().manual_seed(0))
    velocity, centre, variance = network(start, Condition.from_mel(mel), torch.zeros(1))
    torch.testing.assert_close(velocity, centre - (1 - SIGMA_MIN) * start)
    spread = variance.sqrt()
    torch.testing.assert_close(
        network.sample(start, Condition.from_mel(mel), 32), centre + spread * start, atol=0.01, rtol=0
    )


def test_the_published_size_takes_a_step():
    with torch.device("meta"):
        network, mel = Network(SHAPES["published"]), torch.zeros(1, 50, features.BANDS)
        network(mel, Condition.from_mel(mel), torch.zeros(1))[0].sum().backward()
    assert 320e6 < sum(each.numel() for each in network.parameters()) < 340e6
    assert all(each.grad is not None for each in network.parameters())


def test_another_project_cleans_chosen_clips_and_undoes_it(run, tmp_path):
    project = Library(run.project.folder.parent).create("noisy")
    clean, noisy = noisy_hum(1.5, 44_100)
    for name, samples in [("a", noisy), ("b", noisy[::-1])]:
        soundfile.write(tmp_path / f"{name}.wav", samples, 44_100)
    (tmp_path / "metadata.csv").write_text("file,style\na.wav,calm\nb.wav,loud\n")
    prepare(project, [(tmp_path, ImportChoices())], transcribe=False)
    before = included_clips(project)
    heard = try_cleaning(project, SILENT, [], before[0].id, "quiet/run-001")
    assert included_clips(project) == before

    assert clean_clips(project, SILENT, [], [before[0].id], "quiet/run-001") == {"changed": 1}
    first, second = included_clips(project)
    samples, rate = read_audio(project.path(first.audio))
    assert (second, rate, first.extras) == (before[1], 44_100, {"description": "calm"})
    assert si_sdr_db(samples, clean) > 8 and np.array_equal(samples, read_audio(project.path(heard["after"]))[0])
    assert "the enhancer run-001 of quiet" in undo(project)
    assert included_clips(project) == before and project.path(before[0].audio).exists()
    with pytest.raises(InputError, match="deleted or renamed"):
        clean_clips(project, SILENT, [], None, "gone/run-001")


def test_cleaning_a_file_and_what_is_refused(run, tmp_path):
    clean, noisy = noisy_hum(1)
    where = {"name": "quiet", "projects": run.project.folder.parent}
    soundfile.write(given := tmp_path / "in.wav", noisy, RATE)
    made = voicekiln.clean(given, out=tmp_path / "out.flac", options={"reduction_db": 20}, **where)
    assert si_sdr_db(read_audio(made["out"])[0], clean) > 8
    with pytest.raises(InputError, match="recording itself"):
        voicekiln.clean(given, out=given, **where)
    with pytest.raises(InputError, match='Did you mean "steps"'):
        voicekiln.clean(given, out=tmp_path / "out.wav", options={"step": 2}, **where)
    with pytest.raises(InputError, match='no run that can speak a text. Train one with the recipe "piper"'):
        voicekiln.say("Hello", out=tmp_path / "out.wav", **where)
