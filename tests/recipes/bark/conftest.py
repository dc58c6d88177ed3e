import pytest

from tests.recipes.bark.making import BARK, clip_with_tokens, random_speech
from tests.recipes.bark.tiny import save_bark
from voicekiln.contract.recipe import Context


@pytest.fixture(scope="session")
def wider_base(tmp_path_factory):
    """bitsandbytes works in blocks of 64."""
    return str(save_bark(tmp_path_factory.mktemp("wider"), width=64, layers=2, heads=2))


@pytest.fixture
def context(project, tiny_settings):
    """Three clips that came with their tokens, on the tiny Bark."""
    clips = [clip_with_tokens(project, number, random_speech(30 + 10 * number, number)) for number in range(3)]
    return Context(project, BARK.settings(**tiny_settings("bark")), "en", clips, project.path("run"))
