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
    command = [*APP, "--serve", "--port", "0", "--json", "--projects", library.folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"VOICEKILN_API_KEY": "key"}) as server:
        try:
            report = json.loads(server.stdout.readline())
            assert (report["voices"], report["wyoming"]) == (["ada"], None)
            url = f"{report['url']}/audio/speech"
            assert httpx.post(url, json=HELLO).status_code == 401
            assert decoded(httpx.post(url, json=HELLO, headers={"authorization": "Bearer key"}).content).any()
        finally:
            server.send_signal(signal.SIGTERM)
        assert (server.wait(), server.stdout.read()) == (0, b"")


@pytest.mark.slow
def test_the_pages_server_passes_over_a_taken_port_explains_a_refusal_and_stops(library, project, monkeypatch):
    export_humming(project)
    server = ServerProcess(library)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        monkeypatch.setattr("voicekiln.serving.process.HTTP_PORT", taken.getsockname()[1])
        server.start(network=False, wyoming=False)
    assert decoded(httpx.post(f"{server.serving().url}/audio/speech", json=HELLO).content).any()
    first = psutil.Process(server._running[0].pid)
    monkeypatch.setenv("VOICEKILN_API_KEY", "two words")
    with pytest.raises(InputError, match="no spaces"):
        server.start(network=False, wyoming=False)
    assert server.serving() is None and not first.is_running()
