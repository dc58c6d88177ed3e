import pytest

from tests.recipes.bark.making import BARK, clip_with_tokens, random_speech
from tests.recipes.bark.tiny import make_settings
from voicekiln.project.project import Project
from voicekiln.recipes.recipe import Context


@pytest.fixture(scope="session")
def bark_settings(tmp_path_factory):
    return make_settings(tmp_path_factory.mktemp("tiny-bark"))


@pytest.fixture
def context(bark_settings, tmp_path):
    """Three clips that came with their tokens, on the tiny Bark."""
    (tmp_path / "project").mkdir()
    project = Project.at(tmp_path / "project")
    clips = [clip_with_tokens(project, number, random_speech(30 + 10 * number, number)) for number in range(3)]
    return Context(project, BARK.settings(**bark_settings), "en", clips, project.path("run"))
