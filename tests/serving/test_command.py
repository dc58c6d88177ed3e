import json
import os
import signal
import socket
import subprocess

import httpx
import psutil
import pytest

from tests.serving.running import decoded, export_humming
from tests.support.training import APP
from voicekiln.errors import InputError
from voicekiln.serving.process import ServerProcess

HELLO = {"model": "tts-1", "voice": "ada", "input": "Hello."}


@pytest.mark.slow
def test_serve_prints_its_address_takes_the_key_from_the_environment_and_ends_on_a_signal(library, project):
    export_humming(project)
    export_humming(library.create("bob"))
    command = [*APP, "--serve", "--voice", "ada", "--port", "0", "--json", "--projects", library.folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"VOICEKILN_API_KEY": "key"}) as server:
        try:
            report = json.loads(server.stdout.readline())
            assert (report["voices"], report["default_voice"], report["wyoming"]) == (["ada", "bob"], "ada", None)
            url = f"{report['url']}/audio/speech"
            assert httpx.post(url, json=HELLO).status_code == 401
            assert decoded(httpx.post(url, json=HELLO, headers={"authorization": "Bearer key"}).content).any()
        finally:
            server.send_signal(signal.SIGTERM)
        assert (server.wait(), server.stdout.read()) == (0, b"")


@pytest.mark.slow
def test_the_pages_server_keeps_its_port_and_voice_is_on_again_and_explains_a_refusal(library, project, monkeypatch):
    export_humming(project)
    server = ServerProcess(library)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        server.choose(on=True, port=(port := taken.getsockname()[1]), voice="gone")
    before = server.serving()
    assert f"port {port} is taken" in before.warnings[0] and '"gone" is gone' in before.warnings[1]
    server.stop()
    export_humming(library.create("bob"))
    server = ServerProcess(library)
    with socket.create_server(("127.0.0.1", httpx.URL(before.url).port)):
        server.resume()
        assert "is taken" in server.serving().warnings[0]
        server.stop()
    server.resume()
    assert (server.serving().url, server.serving().default_voice, server.serving().warnings) == (before.url, "ada", [])
    assert decoded(httpx.post(f"{before.url}/audio/speech", json=HELLO).content).any()
    first = psutil.Process(server._running[0].pid)
    monkeypatch.setenv("VOICEKILN_API_KEY", "two words")
    with pytest.raises(InputError, match="no spaces"):
        server.choose(key=True)
    server.resume()
    assert (server.serving(), server.failure, first.is_running()) == (None, None, False)
