"""A Piper export in the real wyoming-piper, which is Home Assistant's add-on, and in the real sherpa-onnx."""

import json
import socket
import subprocess
import sys
import time
from importlib.resources import files

import pytest
from wyoming.info import Describe, Info
from wyoming.tts import Synthesize, SynthesizeVoice

from tests.serving.sherpa import speak_in_sherpa
from tests.serving.test_wyoming import converse, sound
from voicekiln.progress import SILENT
from voicekiln.recipes.piper.base import Base
from voicekiln.recipes.piper.export import PUBLISHED_NAMES, write_voice
from voicekiln.recipes.sherpa import write_text_files


@pytest.fixture
def export(tiny_settings, tmp_path):
    return lambda name: write_voice(Base.open(tiny_settings()["base"]), None, name, "en", tmp_path, SILENT)[0]


def test_the_list_of_published_names_has_all_that_home_assistant_knows():
    known = {key.rpartition("-")[0] for key in json.loads(files("wyoming_piper").joinpath("voices.json").read_bytes())}
    assert known - set(PUBLISHED_NAMES.read_text(encoding="utf-8").split()) == set()


def test_sherpa_onnx_speaks_an_export_as_it_is(export):
    folder = export("ada").parent
    short, _, _ = speak_in_sherpa(folder, "Hello.")
    seconds, peak, complaints = speak_in_sherpa(folder, "Hello, it's a voice that was trained in 2026 to read books.")
    assert seconds > 3 * short > 0 and peak > 0.01 and complaints == ""
    assert "hello || h ə l ˈ o ʊ" in (folder / "lexicon.txt").read_text(encoding="utf-8").splitlines()


@pytest.mark.parametrize(("voice", "dictionary"), [("de", "de"), ("nb", "no"), ("pt-br", "pt"), ("cmn", "cmn")])
def test_each_language_gets_its_own_part_of_espeaks_data(tmp_path, voice, dictionary):
    tokens, data = write_text_files(tmp_path, {"_": 0, " ": 3, "aɪ": 4, "\n": 5}, voice, SILENT)
    assert tokens.read_bytes() == b"_ 0\n  3\n"
    assert {file.name for file in data.glob("*_dict")} == {"en_dict", f"{dictionary}_dict"}


@pytest.mark.slow
def test_wyoming_piper_lists_and_speaks_exports_even_with_a_published_voices_name(export, tmp_path):
    kathleen, joe = export("Kathleen B").stem, export("Joe").stem
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"tcp://127.0.0.1:{probe.getsockname()[1]}"
    command = [sys.executable, "-m", "wyoming_piper", "--uri", address, "--voice", kathleen, "--data-dir", tmp_path]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert any("Ready" in line for line in server.stderr)
            while not (answer := _described(address)):
                time.sleep(0.1)
            labels = {voice.name: voice.description for voice in Info.from_event(answer).tts[0].voices}
            assert (labels[kathleen], labels[joe]) == ("Kathleen B (medium)", "Joe by Voicekiln (medium)")
            assert sound(converse(address, Synthesize("Hello there.", SynthesizeVoice(joe)), "audio-stop")).any()
        finally:
            server.kill()


def _described(address):
    try:
        return converse(address, Describe(), "info")[0]
    except ConnectionRefusedError:
        return None
