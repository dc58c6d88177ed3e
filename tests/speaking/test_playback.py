"""`--say` without `--out`, into an ALSA device that writes a file."""

import ctypes.util
import os

import numpy as np
import pytest

from tests.scoring.humming import RATE, pitch_of
from tests.serving.running import export_humming
from tests.support.training import run_app

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not ctypes.util.find_library("asound"), reason="needs ALSA")]


def test_say_plays_the_whole_text_or_says_that_it_cannot(project, tmp_path):
    export_humming(project)
    alsa, heard = tmp_path / "asound.conf", tmp_path / "heard.raw"
    environment = os.environ | {"ALSA_CONFIG_PATH": str(alsa), "PULSE_SERVER": f"unix:{tmp_path}/none"}
    command = ["--say", "One two three. Four five six.", "--project", "ada", "--projects", str(project.folder.parent)]

    alsa.write_text(f'pcm.default {{ type file; file "{heard}"; format raw; slave.pcm {{ type null }} }}')
    status, report, _ = run_app(tmp_path, *command, env=environment)
    assert (status, report["out"]) == (0, None)
    played = np.fromfile(heard, "<i2")
    run_app(tmp_path, *command, "--out", "written.wav")
    written = np.fromfile(tmp_path / "written.wav", "<i2", offset=44)
    assert np.count_nonzero(played) == pytest.approx(np.count_nonzero(written), rel=0.1)
    assert pitch_of(played[played != 0][:RATE] / 32768) == pytest.approx(120, rel=0.1)

    alsa.write_text("")
    status, _, messages = run_app(tmp_path, *command, env=environment)
    assert status == 2 and "no sound output" in messages and "Traceback" not in messages
