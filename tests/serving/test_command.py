import json
import os
import signal
import subprocess
import sys

import httpx
import pytest

from tests.serving.running import decoded, export_humming
from tests.support.training import APP
from voicekiln.errors import InputError
from voicekiln.serving.process import ServerProcess

HELLO = {"model": "tts-1", "voice": "ada", "input": "Hello."}


@pytest.mark.slow
def test_serve_prints_its_address_takes_the_key_from_the_environment_and_ends_on_a_signal(library, project):
    export_humming(project)
    command = [sys.executable, APP, "--serve", "--port", "0", "--json", "--projects", library.folder]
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
def test_the_pages_server_starts_explains_a_taken_port_and_stops(library, project):
    export_humming(project)
    first, second = ServerProcess(library), ServerProcess(library)
    first.start(network=False, wyoming=False, port=0)
    url = httpx.URL(f"{first.serving().url}/audio/speech")
    assert decoded(httpx.post(url, json=HELLO).content).any()
    with pytest.raises(InputError, match="Cannot listen"):
        second.start(network=False, wyoming=False, port=url.port)
    first.stop()
    assert first.serving() is second.serving() is None
    with pytest.raises(httpx.ConnectError):
        httpx.post(url, json=HELLO)
