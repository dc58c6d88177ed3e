"""With the published model, on recordings that it speaks itself."""

import jiwer
import numpy as np
import onnx
import pytest
import soundfile
from kokoro_onnx import Kokoro

from tests.serving.sherpa import speak_in_sherpa
from tests.support.recordings import SENTENCES
from tests.support.training import NoteCollector, last_weights, train_here
from voicekiln.audio.distance import normalize_for_scoring
from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.dataset.import_options import ImportChoices
from voicekiln.dataset.ingest.prepare import prepare
from voicekiln.library.projects import Library
from voicekiln.progress import SILENT
from voicekiln.recipes.kokoro.base import REPOSITORY, Base
from voicekiln.recipes.kokoro.styles import neutral_voice
from voicekiln.recipes.kokoro.voice import KokoroVoice, in_onnxruntime
from voicekiln.runs.history import curve
from voicekiln.scoring.intelligibility import WerScorer

pytestmark = pytest.mark.slow
TEXT = "The children laughed when the puppy chased its tail."


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A man's clips, the last of them under another's text."""
    folder, base = tmp_path_factory.mktemp("kokoro"), Base(REPOSITORY)
    voice = KokoroVoice(in_onnxruntime(base.model), neutral_voice("neutral_male"), base.vocabulary, "en")
    (folder / "wavs").mkdir()
    for number, text in enumerate([*SENTENCES[:5], TEXT]):
        samples, rate = voice.speak(text, SynthesisOptions(speed=0.8))
        soundfile.write(folder / f"wavs/{number}.wav", np.pad(samples, rate // 4), rate)
    texts = [*SENTENCES[:5], "Nobody ever wrote so warm a memo in June."]
    (folder / "metadata.csv").write_text("".join(f"{number}|{text}\n" for number, text in enumerate(texts)))
    project = Library(tmp_path_factory.mktemp("projects")).create("ada")
    prepare(project, [(folder, ImportChoices())], SILENT)
    return project


@pytest.mark.parametrize(("result", "voices"), [("tuned model", "voices.bin"), ("voice file", "ax_ada.npz")])
def test_it_learns_and_stock_kokoro_onnx_speaks_the_result(project, result, voices):
    settings = {"result": result, "steps": 8, "start_voice": "neutral_female", "crops": 2, "training_subset": 0}
    settings |= {"sample_every": 0, "validate_every": 100, "save_every": 100}
    run = train_here(project, "kokoro", settings, notes := NoteCollector())
    assert run.clips == 5 and notes.heard("could not be lined up")
    before, after = curve(run, "main", "validation/loss")[1]
    assert after < 0.95 * before  # much of the feature loss cannot be learned away
    exported = project.path(run.exports[0])
    filtered = any(node.name.startswith("post_filter/") for node in onnx.load(exported).graph.node)
    assert filtered == (result == "tuned model")
    assert not filtered or last_weights(run)["main/fitted.post_filter"].any()
    model = exported if result == "tuned model" else Base(REPOSITORY).model
    compact, scorer = exported.with_stem(exported.stem + "-compact"), WerScorer("en", SILENT, "cpu")
    assert compact.stat().st_size <= 120e6
    for file in (model, compact):
        spoken = normalize_for_scoring(*Kokoro(str(file), str(exported.with_name(voices))).create(TEXT, "ax_ada"))
        assert jiwer.wer(" ".join(scorer.words_of(TEXT)), " ".join(scorer.words_of(scorer.hear([spoken])[0]))) < 0.25
    seconds, peak, _ = speak_in_sherpa(exported.parent, TEXT)
    assert 2 < seconds < 6 and peak > 0.1
