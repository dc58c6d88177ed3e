"""Which recipe a user gets who names none."""

import pytest

from voicekiln.contract import hardware, registry
from voicekiln.progress import SILENT
from voicekiln.workflows import runs
from voicekiln.workflows.spec import checked_spec


@pytest.mark.parametrize(
    ("language", "memory_gb", "name"),
    [
        ("en", 7.6, "kokoro"),
        ("es_MX", 16, "kokoro"),
        ("pt", 16, "kokoro"),
        ("en", 3.8, "piper"),
        ("de", 16, "piper"),
        ("pt_PT", 16, "piper"),
    ],
)
def test_kokoro_is_taken_where_it_has_the_language_and_the_memory(monkeypatch, language, memory_gb, name):
    monkeypatch.setattr(registry, "memory_gb", lambda: memory_gb)
    assert registry.best_recipe(language).name == name


@pytest.mark.parametrize(("limit", "is_limited"), [(f"{2**29}\n", True), ("max\n", False)])
def test_a_containers_limit_counts_as_the_memory(tmp_path, monkeypatch, limit, is_limited):
    (tmp_path / "memory.max").write_text(limit)
    monkeypatch.setattr(hardware, "CONTAINER_LIMIT", tmp_path / "memory.max")
    assert (hardware.memory_gb.__wrapped__() == 0.5) == is_limited


def test_a_project_json_that_names_none_means_piper(tmp_path):
    assert checked_spec({"name": "ada", "data": []}, tmp_path).recipe == "piper"


@pytest.mark.parametrize(("any_recipe", "name"), [(True, "piper"), (False, "kokoro")])
def test_the_recipe_follows_a_language_that_is_found_after_the_click(project, monkeypatch, any_recipe, name):
    monkeypatch.setattr(runs, "_wait_for_clips", lambda *_: project.set_value("language", "de"))
    monkeypatch.setattr(runs, "_train", lambda _, progress, request: request)
    request = runs.train_request(project, SILENT, {"recipe": "kokoro", "settings": {"minutes": 3}}, any_recipe)
    assert (request.recipe, request.settings) == (name, {"minutes": 3})
