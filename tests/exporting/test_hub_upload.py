import logging
import traceback

import pytest

from tests.exporting.mock_hub import TOKEN, mock_hub
from tests.scoring.making import make_run
from voicekiln.errors import InputError
from voicekiln.exporting.card import record_permission
from voicekiln.exporting.distribution import upload_export
from voicekiln.exporting.export import finish_run
from voicekiln.progress import SILENT
from voicekiln.runs.records import get_run


@pytest.fixture
def hub(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_XET", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    with mock_hub() as hub:
        yield hub


@pytest.fixture
def run(project):
    finish_run(make_run(project), SILENT, "cpu")
    record_permission(project, True)
    return get_run(project, "run-001")


def test_an_upload_is_private_and_leaves_no_trace_of_the_token(run, hub, tmp_path, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    assert upload_export(run, " my-voice ", f"{TOKEN}\n", endpoint=hub.url) == f"{hub.url}/me/my-voice"
    files = {path.name: path.read_bytes() for path in map(run.project.path, run.exports)}
    assert hub.repositories == {"me/my-voice": {"private": True, "files": files}}
    assert TOKEN not in caplog.text + "".join(capfd.readouterr())
    assert not any(TOKEN.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_a_refused_token_is_not_repeated(run, hub):
    wrong = TOKEN.upper()
    with pytest.raises(InputError, match="refused the token") as caught:
        upload_export(run, "voice", wrong, endpoint=hub.url)
    assert wrong not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("existing", "message"),
    [
        ({"private": False, "files": {}}, "is public"),
        ({"private": True, "files": {"thesis.pdf": b""}}, "something else"),
    ],
)
def test_an_existing_repository_is_not_misused(run, hub, existing, message):
    hub.repositories["me/voice"] = existing
    with pytest.raises(InputError, match=message):
        upload_export(run, "voice", TOKEN, endpoint=hub.url)
    assert "voice.json" not in existing["files"]


def test_nothing_is_sent_without_a_name_a_token_and_permission(run, hub):
    for name, token, message in [("my voice", TOKEN, "Name the"), (TOKEN, TOKEN, "Name the"), ("voice", "", "Paste")]:
        with pytest.raises(InputError, match=message):
            upload_export(run, name, token, endpoint=hub.url)
    record_permission(run.project, False)
    with pytest.raises(InputError, match="permission"):
        upload_export(run, "voice", TOKEN, endpoint=hub.url)
    assert hub.repositories == {}
