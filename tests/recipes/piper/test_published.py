"""Voices as they are published: simplified, in many languages, and some that cannot be trained."""

import shutil
import subprocess
import sys

import numpy as np
import onnx
import onnxsim
import pytest
import torch
from piper import PiperVoice

from tests.recipes.piper.test_piper import QUICK, RECIPE, VITS, context_for, spoken_by_stock_piper
from tests.recipes.piper.tiny import make_config, make_voice
from tests.support.training import assert_same_weights, new_run, train_here
from voicekiln.errors import InputError
from voicekiln.files import write_json
from voicekiln.progress import SILENT
from voicekiln.recipes.piper import catalog, languages
from voicekiln.recipes.piper.base import Base
from voicekiln.recipes.piper.graph import NEGATED, Graph
from voicekiln.runs.contexts import context_of
from voicekiln.text import espeak


def simplified(path):
    onnx.save(onnxsim.simplify(onnx.load(path))[0], path)
    graph = onnx.load(path).graph
    stored = {tensor.name for tensor in graph.initializer}
    assert not any(node.op_type == "Exp" and node.input[0] in stored for node in graph.node)
    return path


def variant(source, path, **config):
    shutil.copy(source, path)
    write_json(catalog.config_path(path), make_config() | config)
    return path


def listed(*names):
    """As in voices.json. A star marks several speakers."""
    return {
        key: {
            "key": key,
            "language": {"code": key[:5], "family": key[:2]},
            "quality": key.split("-")[2],
            "num_speakers": 1 + name.endswith("*"),
        }
        for name in names
        if (key := name.rstrip("*"))
    }


@pytest.fixture
def publish(monkeypatch):
    """Makes these files, by their names, all that the hub offers."""

    def publish(paths):
        def find_voice(name, _):
            if name not in paths:
                raise InputError(f"Could not download {name}.")
            return paths[name]

        monkeypatch.setattr(catalog, "_published_if_reachable", lambda _: listed(*paths))
        monkeypatch.setattr(catalog, "find_voice", find_voice)

    return publish


@pytest.mark.parametrize(
    "kind",
    [
        {"quality": "x_low", "rate": 16000, "symbols": 130},
        pytest.param({}, marks=pytest.mark.slow),
        pytest.param({"speakers": 2}, marks=pytest.mark.slow),
    ],
    ids=["x_low", "medium", "two speakers"],
)
def test_a_simplified_voice_trains_and_exports(stocked_project, tiny_settings, tmp_path, kind):
    path = make_voice(tmp_path, **kind)
    logs = Graph(path).tensor(NEGATED)
    np.testing.assert_allclose(Graph(simplified(path)).tensor(NEGATED), logs, atol=1e-6)

    changes = VITS | {"base": str(path), "learning_rate": 0.01}  # the method that tunes the folded weight
    run = train_here(stocked_project, "piper", tiny_settings() | QUICK | changes)
    exported = run.project.path(run.exports[0])
    assert np.abs(spoken_by_stock_piper(exported)).max() > 0.01
    tuned = Base.open(str(exported)).network().state_dict()[NEGATED]  # which checks it against the file's speech
    assert not torch.allclose(tuned, torch.from_numpy(logs), atol=1e-5)


def test_candidates_go_by_region_then_speakers_then_quality(monkeypatch):
    brazilian = [f"pt_BR-{name}-medium" for name in "bcde"]
    others = ["pt_BR-a-low", "pt_BR-z-medium*", "pt_PT-f-medium", "nl_BE-a-medium", "nl_NL-b-low", "no_NO-c-medium"]
    monkeypatch.setattr(catalog, "_published_if_reachable", lambda _: listed(*brazilian, *others))
    assert catalog.candidates("pt") == [brazilian[:3], ["pt_BR-a-low"], ["pt_BR-z-medium"], ["pt_PT-f-medium"]]
    firsts = {code: catalog.candidates(code)[0][0][:5] for code in ("pt_PT", "nl", "nl_BE", "nb", "en", "en_GB")}
    assert list(firsts.values()) == ["pt_PT", "nl_NL", "nl_BE", "no_NO", "en_US", "en_GB"]
    assert catalog.describe_language("nb")["code"] == "no_NO"
    assert catalog.candidates("xx") == []


def test_the_choice_passes_over_voices_that_cannot_be_trained(stocked_project, tiny_settings, tmp_path, publish):
    lithuanian = {"language": {"code": "lt_LT", "family": "lt", "region": "LT"}, "espeak": {"voice": "lt"}}
    paths = {
        name: variant(tiny_settings()["base"], tmp_path / f"{name}.onnx", **lithuanian, phoneme_type=kind)
        for name, kind in {"lt_LT-a-medium": "lithuanian", "lt_LT-b-medium": "espeak", "lt_LT-c-low": "espeak"}.items()
    }
    model = onnx.load(paths["lt_LT-b-medium"])  # it still speaks, but not as Piper's layers would
    next(node for node in reversed(model.graph.node) if node.op_type == "Tanh").op_type = "Sigmoid"
    onnx.save(model, paths["lt_LT-b-medium"])
    publish(paths)
    stocked_project.set_value("language", "lt")
    context = context_for(stocked_project, {})
    assert RECIPE.resolve_settings(context).base == "lt_LT-c-low"
    assert context.progress.heard('needs the phonemizer "lithuanian"') and context.progress.heard("cannot read exactly")
    assert not context.progress.heard("Download it again")
    with pytest.raises(InputError, match="cannot read exactly"):
        RECIPE.resolve_settings(context_for(stocked_project, {"base": "lt_LT-b-medium"}))


def test_a_base_of_another_region_is_pointed_out(stocked_project, tiny_settings):
    for language, warned in {"en": False, "en_US": False, "en_GB": True}.items():
        stocked_project.set_value("language", language)
        RECIPE.resolve_settings(context := context_for(stocked_project, tiny_settings()))
        assert context.progress.heard("another region") == warned


@pytest.mark.parametrize("language", ["ja", "th"])
def test_a_missing_phonemizer_is_named(stocked_project, tiny_settings, monkeypatch, language):
    monkeypatch.setattr(languages, "find_spec", lambda _: None)
    stocked_project.set_value("language", language)
    for settings in ({}, tiny_settings()):
        with pytest.raises(InputError, match=rf'pip install "piper-tts\[{language}\]"'):
            RECIPE.resolve_settings(context_for(stocked_project, settings))


def test_hebrew_is_read_by_pipers_own_phonemizer(stocked_project, tiny_settings, tmp_path, publish):
    hebrew = {"language": {"code": "he_IL", "family": "he"}, "phoneme_type": "hebrew"}
    english = tiny_settings()["base"]
    publish({"he_IL-a-medium": variant(english, tmp_path / "he.onnx", **hebrew), english: catalog.find_voice(english)})
    stocked_project.set_value("language", "he")
    context = RECIPE.with_resolved_settings(context_for(stocked_project, {"preparation_steps": 1}))
    assert context.settings.base == "he_IL-a-medium" and RECIPE.task(context, "main", []).level > 0

    run = new_run(stocked_project, "piper", tiny_settings())
    assert PiperVoice.load(RECIPE.export(context_of(run), {}, tmp_path)[0]).config.phoneme_type == "hebrew"


def test_a_damaged_prepared_base_is_made_again(stocked_project, tiny_settings, tmp_path, monkeypatch):
    monkeypatch.setenv("VOICEKILN_CACHE", str(tmp_path / "cache"))
    first = train_here(stocked_project, "piper", tiny_settings() | QUICK)
    (prepared,) = tmp_path.glob("cache/piper/*.safetensors")
    prepared.write_bytes(prepared.read_bytes()[:-4000] + b"\xff" * 4000)
    assert_same_weights(train_here(stocked_project, "piper", tiny_settings() | QUICK), first)


def test_espeak_gets_a_copy_of_its_data_when_it_cannot_open_the_path(tmp_path_factory, monkeypatch):
    home, shared = tmp_path_factory.mktemp("users") / "José", tmp_path_factory.mktemp("shared")
    home.mkdir()
    (home / "espeak-ng-data").symlink_to(espeak.ESPEAK_DATA_DIR)
    monkeypatch.setattr(espeak, "ESPEAK_DATA_DIR", home / "espeak-ng-data")
    monkeypatch.setattr(espeak, "NEEDS_ASCII", True)
    monkeypatch.setenv("VOICEKILN_CACHE", str(home / "cache"))
    for variable in ("PROGRAMDATA", "PUBLIC"):
        monkeypatch.delenv(variable, raising=False)
    with pytest.raises(InputError, match="accented letters"):
        espeak.data_folder.__wrapped__()

    monkeypatch.setenv("PROGRAMDATA", str(shared))
    copy = espeak.data_folder.__wrapped__()
    code = "import sys, piper.phonemize_espeak as p; print(p.EspeakPhonemizer(sys.argv[1]).phonemize('de', 'ja'))"
    assert copy.parent == shared and b"'j'" in subprocess.check_output([sys.executable, "-c", code, copy])


@pytest.mark.slow
def test_every_published_language_gets_its_own_voices_and_can_be_read(tiny_settings):
    voices, english = catalog._published_if_reachable(SILENT), Base.open(tiny_settings()["base"])
    codes = {voice["language"]["code"] for voice in voices.values()}
    assert len(codes) >= 59
    for code in codes:
        for language in (code, code[:2]):
            groups = catalog.candidates(language)
            assert all(name in voices and catalog.hub_folder(name) for group in groups for name in group), language
            assert all(name.startswith(language) for name in groups[0]), language
            taught = english.for_language(language)
            if language[:2] not in ("ja", "th"):
                assert taught.phonemizer.sentences(taught.phonemizer.sample_text("ala 21")), language
