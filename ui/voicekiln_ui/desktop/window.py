"""Showing the page in a window of its own: a Chromium-family browser's, or a web view's, or else in the browser."""

import os
import shutil
import subprocess
import sys
import webbrowser
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

WIDTH, HEIGHT = 1280, 860
FAILS_WITHIN_S = 5
ON_PATH = (
    "google-chrome", "google-chrome-stable", "chromium", "chromium-browser", "brave-browser", "microsoft-edge",
    "vivaldi",
)  # fmt: skip
ON_MACOS = ("Google Chrome", "Chromium", "Brave Browser", "Microsoft Edge", "Vivaldi")
ON_WINDOWS = (
    "Google/Chrome/Application/chrome.exe",
    "BraveSoftware/Brave-Browser/Application/brave.exe",
    "Microsoft/Edge/Application/msedge.exe",
)


def open_window(url: str) -> None:
    if not any(_starts(command) for command in window_commands(url)):
        with suppress(webbrowser.Error):
            webbrowser.open(url)


def window_commands(url: str, system: str = sys.platform) -> Iterator[list[str]]:
    """Best first."""
    if system not in ("win32", "darwin") and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        return
    # In the user's own profile: a confined browser, such as Ubuntu's Chromium, could not write to one of ours.
    options = [f"--app={url}", f"--window-size={WIDTH},{HEIGHT}", "--no-first-run", "--no-default-browser-check"]
    for browser in filter(None, map(shutil.which, _browsers(system))):
        yield [browser, *options]
    if find_spec("webview"):
        yield [sys.executable, "-P", "-m", "voicekiln_ui.desktop.window", url]


def _browsers(system: str) -> list[str]:
    if system == "darwin":
        folders = [Path("/Applications"), Path.home() / "Applications"]
        return [str(folder / f"{name}.app/Contents/MacOS/{name}") for name in ON_MACOS for folder in folders]
    if system == "win32":
        roots = [os.environ.get(name) for name in ("PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA")]
        return [str(Path(root, program)) for program in ON_WINDOWS for root in roots if root]
    return list(ON_PATH)


def _starts(command: list[str]) -> bool:
    """A browser that is running already opens the window, and the command then ends at once with status 0."""
    quiet = subprocess.DEVNULL
    try:
        # In a session of its own, since the user's other windows may join this process, and Ctrl-C must spare them.
        process = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
        return process.wait(FAILS_WITHIN_S) == 0
    except subprocess.TimeoutExpired:
        return True
    except OSError:
        return False


def _show_web_view(url: str) -> None:
    """In a process of its own, because a web view needs the main thread."""
    import webview

    webview.settings["ALLOW_DOWNLOADS"] = True
    webview.create_window("Voicekiln", url, width=WIDTH, height=HEIGHT, text_select=True, zoomable=True)
    webview.start()


if __name__ == "__main__":
    _show_web_view(sys.argv[1])
