"""Logins, origins, hosts and files, against a real server on loopback."""

import re
import sys

import httpx
import pytest
from playwright.sync_api import expect

from tests.browser.driving import Server, field, open_tab, press, shown, unfold
from voicekiln.dataset.clips import included_clips

# `--share` with a tunnel that fails, so that none is ever opened.
NO_TUNNEL = """
from gradio import networking
from voicekiln_ui.cli import main
def refuse(*_):
    raise RuntimeError("no tunnel today")
networking.setup_tunnel = refuse
raise SystemExit(main())
"""


def client(server):
    return httpx.Client(base_url=server.url, trust_env=False, timeout=120)


def test_other_sites_cannot_drive_a_local_page(server, project):
    own = {"Origin": server.url, "Sec-Fetch-Site": "same-origin"}
    foreign = [
        {"Host": f"rebound.example:{server.port}"},
        {"Host": "localhost.example"},
        {"Origin": "https://other.example"},
        {"Origin": "https://other.example", "X-Forwarded-Host": "other.example"},
        {"Origin": f"http://127.0.0.1:{server.port + 1}"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ]
    with client(server) as web:

        def statuses(headers):
            upload = web.post("/gradio_api/upload", headers=headers, files={"files": ("a.wav", b"x")})
            return web.get("/config", headers=headers).status_code, upload.status_code

        assert {web.post("/voicekiln/quit", headers=headers).status_code for headers in foreign} == {403}
        assert statuses(own) == (200, 200)
        assert [statuses(headers) for headers in foreign] == [(403, 403)] * len(foreign)
        link = web.get("/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"})
        assert (link.status_code, link.headers["X-Frame-Options"]) == (200, "DENY")
        assert "other addresses" in web.get(f"/gradio_api/file={server.url}/config").text
        assert web.get(f"/gradio_api/file={project.path('project.db')}").status_code == 403


@pytest.fixture
def shared(library, tmp_path):
    (tmp_path / "allowed").mkdir()
    options = {"command": [sys.executable, "-c", NO_TUNNEL], "environment": {"GRADIO_ALLOWED_PATHS": str(tmp_path)}}
    with Server(library, tmp_path / "server.log", "--share", "--allow-path", "allowed", **options) as server:
        server.wait_for("The share link could not be made")
        yield server


def test_a_shared_page_needs_its_login_and_keeps_to_its_folders(page, shared, stocked_project, recordings, tmp_path):
    user, password = re.search(r"Log in as (\S+) with the password (\S+)", shared.output()).groups()
    assert len(password) >= 20
    page.goto(f"{shared.url}/?project=ada&tab=tokenize")
    page.get_by_label("username").fill(user)
    page.get_by_label("password").fill(password)
    press(page, "Login")
    audio = page.locator("#tab-tokenize a[download]").first.get_attribute("href")

    with client(shared) as web:
        reads = ["/", "/config", "/gradio_api/info", "/gradio_api/heartbeat/a", "/gradio_api/queue/data", audio]
        reads.append("/voicekiln/zip?project=ada")
        writes = ["upload", "queue/join", "run/predict", "call/predict", "cancel", "component_server"]
        assert web.post("/login", data={"username": user, "password": "wrong"}).status_code == 400
        assert [web.get(path).status_code for path in reads] == [401] * len(reads)
        assert [web.post(f"/gradio_api/{path}", json={}).status_code for path in writes] == [401] * len(writes)

        assert web.post("/voicekiln/poll", json={}).status_code == 401

        web.post("/login", data={"username": user, "password": password}).raise_for_status()
        assert web.post("/voicekiln/quit").status_code in (404, 405) and not page.locator("[data-dialog=quit]").count()
        assert web.get(audio).content == stocked_project.path(included_clips(stocked_project)[0].audio).read_bytes()
        climbing = audio.partition("file=")[2] + "/%2e%2e" * 12 + str(stocked_project.path("project.db"))
        for file in (stocked_project.path("project.db"), shared.log, recordings / "metadata.csv", climbing):
            assert web.get(f"/gradio_api/file={file}").status_code == 403
        cookies = {"Cookie": "; ".join(f"{name}={value}" for name, value in web.cookies.items())}
        proxy = cookies | {"Host": "10.0.0.7:7860", "X-Forwarded-Host": "pod.example"}
        assert web.get("/config", headers=proxy | {"Origin": "https://pod.example"}).status_code == 200
        assert web.get("/config", headers=proxy | {"Origin": "https://other.example"}).status_code == 403

    unfold(page, "Models and tokenizer settings")
    field(page, "Typed base").fill(str(shared.log))
    press(page, "Tokenize")
    shown(page, "only the folders named at launch")
    open_tab(page, "Dataset")
    open_tab(page, "Import options")
    field(page, "Or the path of a file").fill(str(recordings))
    press(page, "Preview")
    expect(page.get_by_text("only the folders named at launch")).to_have_count(2)
    field(page, "Or the path of a file").fill(str(recordings.rename(tmp_path / "allowed/recordings")))
    press(page, "Preview")
    expect(page.locator("#dataset-preview")).to_contain_text("12 recordings")
