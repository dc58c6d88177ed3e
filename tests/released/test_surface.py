"""Whatever commits dedf859 and 0dd4f5d accepted or printed still holds. Additions pass."""

import operator
import re
import tomllib
from pathlib import Path
from typing import Literal

import pytest
from pydantic import Field, create_model

from tests.released import surface
from tests.released.stored import EXPECTED_2
from tests.released.surface import breaks

RELEASED = surface.released()
MENDED_PRESETS = ("long on a GPU",)  # its values were at fault, so only its name is kept


def test_flags():
    assert breaks(RELEASED["flags"], surface.flags(), operator.eq) == []


def test_signatures():
    assert breaks(RELEASED["signatures"], surface.signatures(), surface.signature_fits) == []


def test_what_the_second_release_added():
    """Not its defaults: a speed that is left out is now that of the voice in use, and Kokoro's are still tuned."""

    def without_defaults(node):
        if not isinstance(node, dict):
            return node
        return {key: None if key == "default" else without_defaults(value) for key, value in node.items()}

    for name, now, fits in [
        ("flags", surface.flags(), operator.eq),
        ("signatures", surface.signatures(), surface.signature_fits),
        ("kokoro settings", surface.models()["kokoro settings"], surface.field_fits),
    ]:
        assert breaks(without_defaults(EXPECTED_2[name]), without_defaults(now), fits) == []


def test_the_version_is_the_changelogs_newest():
    root = Path(__file__).parents[2]
    version = tomllib.loads((root / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    assert re.findall(r"(?m)^## (.*)", (root / "CHANGELOG.md").read_text("utf-8"))[0] == version


@pytest.mark.parametrize("model", RELEASED["models"])
def test_project_json_keys_settings_and_options(model):
    assert breaks(RELEASED["models"][model], surface.models()[model], surface.field_fits) == []


@pytest.mark.parametrize("recipe", RELEASED["presets"])
def test_presets(recipe):
    """With their values: if those changed, a project.json that names the preset would no longer match its run."""
    released, now = RELEASED["presets"][recipe], surface.presets()[recipe]
    mended = {name: now.get(name, {}) for name in released if name in MENDED_PRESETS}
    assert breaks(released | mended, now, operator.eq) == []


@pytest.mark.parametrize(
    "commands", [surface.quick_commands, pytest.param(surface.slow_commands, marks=pytest.mark.slow)]
)
def test_exit_statuses_and_json_keys(commands, tmp_path):
    old, new = RELEASED[commands.__name__], surface.outcomes(commands(tmp_path))
    assert {name: new[name]["exit"] for name in old} == {name: old[name]["exit"] for name in old}
    found = [breaks(old[name]["keys"], new[name]["keys"], surface.key_fits, f"{name}: ") for name in old]
    assert sum(found, []) == []


SIZE, KIND = (int, Field(4, ge=1, le=8)), (Literal["a", "b"] | None, None)


@pytest.mark.parametrize(
    ("fields", "fits"),
    [
        ({"size": SIZE, "kind": KIND, "more": (int, 0)}, True),
        ({"size": (float, Field(4, gt=0)), "kind": (Literal["a", "b", "c"] | None, None)}, True),
        ({"size": SIZE}, False),
        ({"size": SIZE, "kind": KIND, "more": (int, ...)}, False),
        ({"size": (int, Field(5, ge=1, le=8)), "kind": KIND}, False),
        ({"size": (int, Field(4, gt=1, le=8)), "kind": KIND}, False),
        ({"size": (int, Field(4, ge=1, le=7)), "kind": KIND}, False),
        ({"size": (str, 4), "kind": KIND}, False),
        ({"size": SIZE, "kind": (Literal["a"] | None, None)}, False),
        ({"size": SIZE, "kind": (Literal["a", "b"], None)}, False),
    ],
)
def test_the_check_of_fields_tells_additions_from_breaks(fields, fits):
    old, new = (surface.fields(create_model("Model", **each)) for each in ({"size": SIZE, "kind": KIND}, fields))
    assert (not breaks(old, new, surface.field_fits)) == fits


@pytest.mark.parametrize(
    ("function", "fits"),
    [
        (lambda text, out, speed=1, *, seed=0, more=None: None, True),
        (lambda text, out, seed=0: None, True),
        (lambda out, text, *, seed=0: None, False),
        (lambda words, out, *, seed=0: None, False),
        (lambda text, *, out, seed=0: None, False),
        (lambda text, out, *, seed=1: None, False),
        (lambda text, out, *, seed: None, False),
        (lambda text, out, *, seed=0, more: None, False),
    ],
)
def test_the_check_of_signatures_tells_additions_from_breaks(function, fits):
    old = surface.signature(lambda text, out, *, seed=0: None)
    assert surface.signature_fits(old, surface.signature(function)) == fits
