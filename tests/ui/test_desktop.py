"""The window, the shortcut and the second launch, with programs that only record how they were started."""

import json
import os
import plistlib
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
from PIL import Image

from tests.support.training import eventually
from voicekiln.errors import InputError
from voicekiln_ui import cli, server
from voicekiln_ui.desktop import window
from voicekiln_ui.desktop.instance import Instance
from voicekiln_ui.desktop.shortcut import add_shortcut

URL = "http://127.0.0.1:7860"
AWKWARD = 'my "voices" $HOME `id` 100% it\'s a\\b'

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the recording programs are scripts")


def recorder(path, status=0):
    """Makes a program. Returns a function that gives the arguments and environment of its last start, if any."""
    record = path.with_name(f"{path.name}.json")
    path.parent.mkdir(parents=True, exist_ok=True)
    code = f"json.dump([sys.argv[1:], dict(os.environ)], open({str(record)!r}, 'w')); sys.exit({status})"
    path.write_text(f"#!{sys.executable}\nimport json, os, sys; {code}\n")
    path.chmod(0o755)
    return lambda: json.loads(record.read_text() or "null") if record.exists() else None


@pytest.fixture
def desktop(tmp_path, monkeypatch):
    """A home and a PATH with nothing in them. Gives the default browser."""
    for name, folder in {"HOME": "", "PATH": "bin", "XDG_DATA_HOME": "share", "APPDATA": "roaming"}.items():
        monkeypatch.setenv(name, str(tmp_path / folder))
    for name in ("WAYLAND_DISPLAY", "VOICEKILN_AUTH", "VOICEKILN_LAUNCHER"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("DISPLAY", "none")
    monkeypatch.setattr(window, "FAILS_WITHIN_S", 120)
    monkeypatch.setattr(window, "find_spec", lambda _: None)
    with mock.patch("webbrowser.open") as browser:
        yield browser


def test_the_first_browser_that_starts_gives_the_window(desktop, tmp_path):
    broken, working = recorder(tmp_path / "bin/google-chrome", status=1), recorder(tmp_path / "bin/chromium")
    unused = recorder(tmp_path / "bin/vivaldi")
    window.open_window(URL)
    assert broken() and f"--app={URL}" in working()[0] and not unused() and not desktop.called


def test_without_one_a_web_view_does_and_else_the_default_browser(desktop, tmp_path, monkeypatch):
    window.open_window(URL)
    desktop.assert_called_once_with(URL)
    shown = tmp_path / "shown"
    (tmp_path / "webview.py").write_text(
        "settings, create_window = {}, lambda title, url, **_: settings.update(url=url)\n"
        f"def start(): open({str(shown)!r}, 'w').write(settings['ALLOW_DOWNLOADS'] and settings['url'])\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(window, "find_spec", lambda _: True)
    window.open_window(URL)
    assert shown.read_text() == URL and desktop.call_count == 1


def test_browsers_are_looked_for_where_each_system_keeps_them(desktop, tmp_path, monkeypatch):
    monkeypatch.delenv("DISPLAY")
    monkeypatch.setenv("PROGRAMFILES(X86)", str(tmp_path))
    places = {
        "darwin": tmp_path / "Applications/Brave Browser.app/Contents/MacOS/Brave Browser",
        "win32": tmp_path / "Microsoft/Edge/Application/msedge.exe",
    }
    for program in [*places.values(), tmp_path / "bin/chromium"]:
        recorder(program)
    for system, program in places.items():
        assert [command[0] for command in window.window_commands(URL, system)] == [str(program)]
    assert list(window.window_commands(URL, "linux")) == []  # which has no screen


@pytest.mark.parametrize(
    ("options", "opens"),
    [({}, True), ({"open_browser": False}, False), ({"share": True}, False), ({"auth": "ann:secret"}, False)],
)
def test_only_a_plain_launch_opens_a_window(library, desktop, options, opens):
    def quitting_at_once(_library, _access, end):
        end()
        return None, None

    with (
        mock.patch.dict(os.environ),
        mock.patch.multiple(server, build_page=quitting_at_once, _launch=lambda *_: URL, _share=lambda *_: ""),
        mock.patch.multiple(server, signal=mock.DEFAULT, _keep_log=mock.DEFAULT),
        mock.patch("threading.Thread") as thread,
    ):
        assert server.serve(library, **options) == 0
    assert thread.call_args_list == [mock.call(target=window.open_window, args=[URL], daemon=True)] * opens


def test_a_second_launch_waits_for_the_first_and_opens_its_page(desktop, tmp_path):
    projects = ["--projects", str(tmp_path / "projects")]
    with mock.patch.object(server, "serve") as serve, mock.patch("gc.set_threshold"), ThreadPoolExecutor() as pool:
        with Instance(tmp_path / "projects").serving() as publish:
            second = pool.submit(cli.main, projects)
            own_servers = [["--no-browser"], ["--port", "7999"], ["--share"], ["--projects", str(tmp_path / "other")]]
            for options in own_servers:
                cli.main([*projects, *options])
            assert serve.call_count == len(own_servers) and not second.done()
            publish(URL)
            assert second.result() == 0 and serve.call_count == len(own_servers)
        cli.main(projects)
        assert serve.call_count == len(own_servers) + 1
    desktop.assert_called_once_with(URL)


def test_a_killed_page_is_not_taken_for_a_running_one(tmp_path):
    killed = (
        "import os, pathlib, sys; from voicekiln_ui.desktop.instance import Instance\n"
        f"with Instance(pathlib.Path(sys.argv[1])).serving() as publish: publish({URL!r}); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", killed, tmp_path], check=True)
    assert Instance(tmp_path).running_at() is None


@pytest.fixture
def launcher(desktop, tmp_path, monkeypatch):
    """Gives the arguments with which it was started."""
    started = recorder(tmp_path / "app")
    (tmp_path / "launch 1.sh").write_text(f'exec "{tmp_path}/app" "$@"')
    monkeypatch.setenv("VOICEKILN_LAUNCHER", str(tmp_path / "launch 1.sh"))

    def arguments():
        eventually(started)
        return started()[0]

    return arguments


GIO, SYSTEM_PATH = shutil.which("gio"), os.environ["PATH"]


@pytest.mark.skipif(not GIO, reason="needs GLib's gio, which starts an entry as a desktop does")
def test_a_linux_desktop_starts_the_shortcut_whatever_the_path(launcher, tmp_path, capsys):
    assert cli.main(["--shortcut", "--json", "--projects", str(tmp_path / AWKWARD)]) == 0
    entry = tmp_path / "share/applications/voicekiln.desktop"
    assert json.loads(capsys.readouterr().out) == {"shortcut": str(entry)}
    subprocess.run([GIO, "launch", entry], check=True, env={"HOME": str(tmp_path), "PATH": SYSTEM_PATH})
    assert launcher() == ["--projects", str(tmp_path / AWKWARD)]
    assert Image.open(entry.read_text().partition("Icon=")[2].splitlines()[0]).size == (512, 512)


def test_the_macos_bundle_names_its_icon_and_a_script_that_starts(launcher, tmp_path):
    contents = add_shortcut(tmp_path / AWKWARD, "darwin") / "Contents"
    details = plistlib.loads((contents / "Info.plist").read_bytes())
    assert Image.open(contents / "Resources" / details["CFBundleIconFile"]).format == "ICNS"
    subprocess.run([contents / "MacOS" / details["CFBundleExecutable"]], check=True, env={"PATH": SYSTEM_PATH})
    assert launcher() == ["--projects", str(tmp_path / AWKWARD)]


def test_windows_is_given_the_links_paths_as_data(desktop, tmp_path):
    with pytest.raises(InputError, match="shortcut could not be made"):
        add_shortcut(tmp_path, "win32")
    powershell = recorder(tmp_path / "bin/powershell")
    link = add_shortcut(tmp_path / "it's $mine", "win32")
    arguments, environment = powershell()
    assert str(tmp_path) not in " ".join(arguments)
    assert (environment["LINK_PATH"], environment["LINK_TARGET"]) == (str(link), sys.executable)
    assert environment["LINK_ARGUMENTS"] == f'-P -m voicekiln_ui --projects "{tmp_path}/it\'s $mine"'
    assert Image.open(environment["LINK_ICON"]).format == "ICO"
