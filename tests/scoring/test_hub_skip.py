"""The tests with real scorers must not hide a fault behind a skip."""

import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub.errors import HfHubHTTPError

from tests.support.hub import skip_unless_reachable


@pytest.fixture(autouse=True)
def online(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)


def test_a_hub_that_gives_no_answer_skips():
    with socket.socket() as deaf, pytest.raises(pytest.skip.Exception, match="cannot be reached"):
        deaf.bind(("127.0.0.1", 0))
        skip_unless_reachable("some/model", f"http://127.0.0.1:{deaf.getsockname()[1]}")


def test_a_hub_that_lacks_the_model_fails():
    class Missing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Missing) as hub:
        threading.Thread(target=hub.handle_request, daemon=True).start()
        with pytest.raises((HfHubHTTPError, pytest.skip.Exception)) as raised:
            skip_unless_reachable("some/model", f"http://127.0.0.1:{hub.server_port}")
    assert raised.errisinstance(HfHubHTTPError)
