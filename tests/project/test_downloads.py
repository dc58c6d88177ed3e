"""Downloads from a hub of the test's own, which can fall silent."""

import hashlib
import json
import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants, hf_api

from tests.dataset.making import Notes
from tests.support.training import NoteCollector
from voicekiln import hub
from voicekiln.errors import InputError, Stopped

MODEL = "owner/model"
FILES = {"config.json": b"{}", "model.safetensors": b"weights" * 99}


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def do_HEAD(self):
        server, name = self.server, self.path.split("?")[0].split("/")[-1]
        server.asked.append((self.command, name))
        if server.silent_on in server.asked:
            server.ended.wait()
        listing = {"id": MODEL, "siblings": [{"rfilename": file} for file in FILES]}
        content = FILES.get(name, json.dumps(listing).encode())
        self.send_response(200 if server.online and MODEL in self.path else 403)
        headers = {"X-Repo-Commit": "0" * 40, "ETag": hashlib.sha256(content).hexdigest()}
        if "xet" in self.headers.get("Accept", ""):
            server.asked.append("xet")
        for header, value in (headers | {"Content-Length": str(len(content))}).items():
            self.send_header(header, value)
        self.end_headers()
        return content

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.asked, server.silent_on, server.online, server.ended = [], None, True, threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        changes = {"ENDPOINT": address, "HUGGINGFACE_CO_URL_TEMPLATE": template, "HF_HUB_CACHE": str(tmp_path / "hub")}
        changes |= {"HF_HUB_OFFLINE": False, "HF_HUB_DISABLE_XET": False, "HF_HUB_DISABLE_TELEMETRY": True}
        for name, value in changes.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setattr(hf_api.api, "endpoint", address)
        monkeypatch.setenv("VOICEKILN_CACHE", str(tmp_path / "cache"))
        earlier = set(threading.enumerate())
        yield server
        server.ended.set()
        for thread in set(threading.enumerate()) - earlier:  # a request that was left behind would retry
            thread.join(5)
        server.shutdown()


@pytest.mark.parametrize("silent_on", [("GET", "model"), ("HEAD", "config.json"), ("GET", "model.safetensors")])
def test_a_silent_hub_can_be_stopped(server, silent_on):
    server.silent_on = silent_on
    with pytest.raises(Stopped):
        hub.fetch_model(MODEL, NoteCollector(stop_when=lambda: silent_on in server.asked))
    assert "xet" not in server.asked and not constants.HF_HUB_DISABLE_XET


def test_a_silent_listing_is_given_up(server, monkeypatch):
    server.silent_on = ("GET", "model")
    monkeypatch.setattr(hub, "LISTING_PATIENCE_S", 0.1)
    with pytest.raises(InputError, match="Could not download"):
        hub.fetch_model(MODEL)


@pytest.mark.parametrize("receipt", [None, "", "[1", "[]", "7", '{"a": 1}'])
def test_a_whole_model_in_the_hubs_cache_needs_neither_network_nor_receipt(server, tmp_path, receipt):
    folder = hub.fetch_model(MODEL)
    for path in tmp_path.glob("cache/downloads/*"):
        path.unlink() if receipt is None else path.write_text(receipt)
    server.online = False
    assert hub.cached_model(MODEL) == hub.fetch_model(MODEL) == folder
    (folder / "model.safetensors").rename(folder / "model-00001-of-00002.safetensors")
    with pytest.raises(InputError, match="Could not download"):
        hub.fetch_model(MODEL)


def test_a_damaged_config_that_has_no_digest_is_fetched_again(server, tmp_path):
    config = hub.fetch_file(MODEL, "config.json")
    shutil.rmtree(tmp_path / "cache")
    config.unlink()  # without links, as on Windows, the cache does not name a file by its digest
    config.write_text("{")
    assert hub.fetch_file(MODEL, "config.json").read_text() == "{}"


def test_a_damaged_download_is_fetched_again_and_a_whole_one_never(server):
    weights = hub.fetch_model(MODEL) / "model.safetensors"
    os.truncate(weights, 10)
    hub.fetch_model(MODEL)
    assert weights.read_bytes() == FILES[weights.name]
    server.asked.clear()
    hub.fetch_model(MODEL)
    assert server.asked == []


def test_a_large_download_says_its_size_and_leaves_out_a_second_copy_of_the_weights(server, monkeypatch):
    monkeypatch.setattr(hub, "LARGE_BYTES", 2e6)
    monkeypatch.setitem(FILES, "model.safetensors", bytes(3_000_000))
    monkeypatch.setitem(FILES, "model.fp32-00001-of-00001.safetensors", b"again")
    hub.fetch_model(MODEL, progress := Notes())
    assert progress.notes == ["model.safetensors of owner/model is a download of 3 MB. It is kept for next time."]
    assert not any("fp32" in name for _, name in server.asked)
