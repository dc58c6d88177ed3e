"""The downloads for Windows, by the rules of the programs that install them, and in the engines that those use."""

import re
import shutil
import tarfile

import pytest
from piper import PiperVoice

from tests.serving.running import export_humming
from tests.serving.sherpa import speak_in_sherpa
from tests.support.training import train_here
from voicekiln.dataset.import_options import ImportChoices
from voicekiln.dataset.ingest.prepare import prepare
from voicekiln.errors import InputError
from voicekiln.progress import SILENT
from voicekiln.serving.windows_voices import nvda_archive, sapi_archive
from voicekiln.speaking.voices import voice_in_use


@pytest.mark.slow
def test_a_piper_voice_is_packed_for_nvda_and_sapi(library, recordings, tiny_settings, tmp_path):
    prepare(project := library.create("Zoë-2 b"), [(recordings, ImportChoices())], SILENT)
    train_here(project, "piper", tiny_settings() | {"steps": 1})
    path, name = nvda_archive(voice_in_use(project))
    assert re.fullmatch(r"en_[A-Z]{2}-zoetwob-(x_low|low|medium|high)\.tar\.gz", name)
    model = name.replace(".tar.gz", ".onnx")
    with tarfile.open(path, "r:gz") as archive:
        assert archive.getnames() == [model, f"{model}.json", "MODEL_CARD"]
        archive.extractall(tmp_path / "nvda", filter="data")
    assert len(next(iter(PiperVoice.load(tmp_path / "nvda" / model).synthesize("Hello."))).audio_float_array)

    shutil.unpack_archive(sapi_archive(voice_in_use(project))[0], tmp_path / "sapi")
    (folder,) = (tmp_path / "sapi").iterdir()
    assert folder.name == "en-zoetwob" and (folder / "espeak-ng-data/phontab").exists()
    assert (folder / "model.onnx").exists() and speak_in_sherpa(folder, "Hello there.")[1] > 0.01


def test_a_voice_that_they_cannot_read_is_refused(project):
    export_humming(project)
    for package in (nvda_archive, sapi_archive):
        with pytest.raises(InputError, match="Piper"):
            package(voice_in_use(project))
