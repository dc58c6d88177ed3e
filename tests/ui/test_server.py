import os
import socket
from pathlib import Path
from unittest import mock

import pytest

from voicekiln.errors import InputError
from voicekiln_ui import server
from voicekiln_ui.access import Access, offer


@pytest.fixture(autouse=True)
def own_environment(tmp_path):
    with mock.patch.dict(os.environ, GRADIO_TEMP_DIR=str(tmp_path / "copies"), VOICEKILN_AUTH=""):
        yield


def launched_with(library, **options):
    """The access and login that `serve` settles on, short of listening."""
    with (
        mock.patch.object(server, "build_page", return_value=(None, None)) as build,
        mock.patch.object(server, "_launch", side_effect=InterruptedError) as launch,
        pytest.raises(InterruptedError),
    ):
        server.serve(library, **options)
    return build.call_args.args[1].exposed, launch.call_args.args[4]


def test_only_plain_loopback_goes_without_a_login(library):
    assert launched_with(library) == launched_with(library, host="localhost") == (False, None)
    made = [launched_with(library, **options) for options in ({"host": "0.0.0.0"}, {"host": " "}, {"share": True})]
    assert all(exposed for exposed, _ in made) and len({login for _, login in made}) == 3
    os.environ["VOICEKILN_AUTH"] = "ann:a:b"
    assert launched_with(library, share=True) == (True, ("ann", "a:b"))
    assert launched_with(library, auth="bo:c") == (True, ("bo", "c"))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"auth": "ann"}, "USER:PASSWORD"),
        ({"auth": ":secret"}, "USER:PASSWORD"),
        ({"allow_paths": [Path("nowhere")]}, "not a folder"),
        ({"port": 70000}, "not a port"),
    ],
)
def test_mistakes_at_launch_are_explained(library, options, words):
    with pytest.raises(InputError, match=words):
        server.serve(library, **options)


def test_a_taken_port_is_explained(library):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="another --port"):
        server.serve(library, port=taken.getsockname()[1])


def test_an_exposed_page_reads_only_the_named_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    allowed = tmp_path / "data"
    allowed.mkdir()
    (tmp_path / "private").mkdir()
    (allowed / "link").symlink_to(tmp_path / "private")
    access = Access(exposed=True, allowed=(allowed,))
    assert access.server_path(f' "{allowed}/a b" ') == allowed / "a b"
    assert access.model("suno/bark-small") == "suno/bark-small"
    for typed in [f"{allowed}/../private", f"{allowed}2", f"{allowed}/link/x", "~", "private", "a/../../private"]:
        for check in (access.server_path, access.model):
            with pytest.raises(InputError, match="named at launch"):
                check(typed)


def test_a_linked_model_keeps_its_name(tmp_path):
    (tmp_path / "blob").touch()
    (tmp_path / "voice.onnx").symlink_to(tmp_path / "blob")
    assert Access().model(str(tmp_path / "voice.onnx")) == str(tmp_path / "voice.onnx")


def test_only_audio_and_exports_are_offered(project, tmp_path):
    (tmp_path / "outside.wav").touch()
    project.path("exports").mkdir()
    project.path("exports/voice.onnx").write_text("voice")
    (project.folder / "exports/link.wav").symlink_to(project.path("project.db"))
    assert Path(offer(project, "exports/voice.onnx")).read_text() == "voice"
    for file in ["project.db", "exports/../project.db", "exports/link.wav", tmp_path / "outside.wav"]:
        with pytest.raises(InputError):
            offer(project, file)


def test_only_old_copies_are_removed(tmp_path):
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
    os.utime(tmp_path / "old", (0, 0))
    server.remove_old_copies(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["new"]
