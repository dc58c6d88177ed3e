import shutil
import zipfile

import numpy as np
import pytest
import soundfile
from scipy.signal import correlate

from tests.support.recordings import hum
from tests.support.training import NoteCollector, go_on, new_run, stop_after
from voicekiln.audio.distance import si_sdr_db
from voicekiln.audio.levels import rms
from voicekiln.dataset.clips import included_clips
from voicekiln.errors import InputError
from voicekiln.progress import SILENT
from voicekiln.recipes.enhancer.augment import CODECS, Augmentation, available_codecs, codec_round_trip
from voicekiln.recipes.enhancer.noise_bank import read_sounds
from voicekiln.recipes.enhancer.noises import RATE, synthetic_noise
from voicekiln.recipes.enhancer.settings import EnhancerSettings
from voicekiln.workflows.tokenize import last_summary, stored_preview, tokenize_clips

KINDS = ("room", "noise", "band_limit", "equaliser", "codec")
SPEECH = hum(1, 150, rate=RATE) + np.random.default_rng(0).normal(0, 0.03, RATE).astype(np.float32)


def only(kind, **settings):
    return EnhancerSettings(**{f"{each}_chance": float(each == kind) for each in KINDS} | settings)


def delay_of(damaged):
    return correlate(np.diff(damaged), np.diff(SPEECH)).argmax() - (len(SPEECH) - 2)


@pytest.mark.parametrize("kind", KINDS)
def test_each_damage_changes_the_sound_and_keeps_its_timing(kind):
    for seed in range(4):
        damaged, done = Augmentation(only(kind), [SPEECH[::-1]])(SPEECH, -20, RATE, np.random.default_rng(seed))
        assert (len(done), damaged.shape, damaged.dtype) == (1, SPEECH.shape, np.float32)
        assert si_sdr_db(damaged, SPEECH) < 50 and delay_of(damaged) == 0


@pytest.mark.parametrize("name", CODECS)
def test_codecs_lose_detail_and_add_no_delay(name):
    assert name in available_codecs()
    assert 3 < si_sdr_db(coded := codec_round_trip(SPEECH, name), SPEECH) < 45
    assert rms(coded) == pytest.approx(rms(SPEECH), rel=0.3)
    assert np.isfinite(codec_round_trip(np.zeros(RATE, np.float32), name)).all()


def test_noise_is_as_loud_as_asked_and_never_the_same_twice():
    damage = Augmentation(only("noise", lowest_snr_db=6, highest_snr_db=6), [SPEECH])
    damaged, _ = damage(SPEECH, -20, RATE, np.random.default_rng(0))
    assert 20 * np.log10(rms(damaged - SPEECH)) == pytest.approx(-26, abs=0.01)
    noises = [synthetic_noise(RATE // 2, np.random.default_rng(seed), [SPEECH]) for seed in range(100)]
    assert [rms(noise) for noise in noises] == pytest.approx([1] * 100, abs=1e-3)
    crossings = [np.diff(noise > 0).sum() for noise in noises]
    assert max(crossings) > 20 * min(crossings)  # from rumble to hiss


def test_own_rooms_start_at_their_direct_sound_and_bad_files_are_counted(tmp_path):
    response = np.zeros(48_000)
    response[[4800, 9600]] = -0.9, 0.2
    soundfile.write(tmp_path / "hall.flac", np.stack([response, response], 1), 48_000)
    (tmp_path / "torn.wav").write_bytes(b"RIFF")
    with zipfile.ZipFile(tmp_path / "rooms.zip", "w") as archive:
        for name in ("hall.flac", "torn.wav"):
            archive.write(tmp_path / name, name)
    settings = only("room", room_folder=str(tmp_path / "rooms.zip"))
    rooms = read_sounds(settings, "room_folder", notes := NoteCollector())
    assert notes.heard("Of the 2 files in room_folder, 1 are used")
    results = [
        Augmentation(settings, [], [], rooms)(SPEECH, -20, RATE, np.random.default_rng(seed)) for seed in range(5)
    ]
    assert {delay_of(damaged) for damaged, done in results if done == ["one of your rooms"]} == {0}


def test_a_run_keeps_its_noises_when_their_folder_goes(stocked_project, tiny_settings, tmp_path, monkeypatch):
    (folder := tmp_path / "noises").mkdir()
    settings = tiny_settings("enhancer") | {"steps": 2, "sample_every": 0, "noise_folder": str(folder)}
    with pytest.raises(InputError, match="holds no recordings"):
        go_on(new_run(stocked_project, "enhancer", settings))
    soundfile.write(folder / "fan.wav", SPEECH[:5000], 16_000)
    stopped = stop_after(new_run(stocked_project, "enhancer", settings), 1, monkeypatch)
    shutil.rmtree(folder)
    assert go_on(stopped).finished
    with pytest.raises(InputError, match="does not exist"):
        go_on(new_run(stocked_project, "enhancer", settings))


def test_the_preview_follows_the_damage_settings(stocked_project):
    clip = included_clips(stocked_project)[0]
    for kind, words in [("room", "a synthetic room"), ("equaliser", "dB around")]:
        tokenize_clips(stocked_project, SILENT, "enhancer", only(kind).model_dump(exclude_defaults=True))
        preview = stored_preview(stocked_project, last_summary(stocked_project, "enhancer"), clip)
        assert words in preview["text"]["Augmentation"]
        assert soundfile.info(stocked_project.path(preview["audio"])).duration == pytest.approx(clip.seconds, abs=0.01)
