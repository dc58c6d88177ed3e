"""An entry with Voicekiln's icon among the user's applications."""

import os
import plistlib
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs
from PIL import Image

from voicekiln.errors import InputError
from voicekiln_ui import STATIC

ICON = STATIC / "icon.png"
ABOUT = "Turn a few minutes of recordings into a text-to-speech voice"
# The values come through the environment, so that no path is read as code. Style 7 minimises the terminal.
MAKE_LINK = (
    "$ErrorActionPreference = 'Stop'; "
    "$link = (New-Object -ComObject WScript.Shell).CreateShortcut($env:LINK_PATH); "
    "$link.TargetPath = $env:LINK_TARGET; $link.Arguments = $env:LINK_ARGUMENTS; "
    "$link.IconLocation = $env:LINK_ICON; $link.WindowStyle = 7; $link.Save()"
)


def add_shortcut(projects: Path, system: str = sys.platform) -> Path:
    """Returns where it is. It replaces an earlier one."""
    # Through the launcher if there is one, which installs what an update needs.
    launcher = os.environ.get("VOICEKILN_LAUNCHER")
    program = [launcher] if launcher else [sys.executable, "-P", "-m", "voicekiln_ui"]
    if launcher and system != "win32":
        program.insert(0, "/bin/sh")  # unpacking a zip may have lost its permission to run
    write = {"win32": _start_menu_link, "darwin": _application_bundle}.get(system, _desktop_entry)
    try:
        return write([*program, "--projects", str(projects.resolve())])
    except (OSError, subprocess.SubprocessError) as error:
        raise InputError(f"The shortcut could not be made ({error}). Start Voicekiln as you did this time.") from error


def _desktop_entry(command: list[str]) -> Path:
    def string(text: str) -> str:
        return text.replace("\\", "\\\\").replace("\n", "\\n")

    def quoted(argument: str) -> str:
        return '"' + re.sub(r'["`$\\]', r"\\\g<0>", argument).replace("%", "%%") + '"'

    entry = _made(platformdirs.user_data_path() / "applications") / "voicekiln.desktop"
    icon = shutil.copyfile(ICON, _made(platformdirs.user_data_path("voicekiln")) / "icon.png")
    keys = {
        "Type": "Application",
        "Name": "Voicekiln",
        "Comment": ABOUT,
        "Exec": " ".join(map(quoted, command)),
        "Icon": str(icon),
        "Terminal": "false",
        "Categories": "AudioVideo;Audio;",
    }
    lines = ["[Desktop Entry]", *(f"{key}={string(value)}" for key, value in keys.items()), ""]
    entry.write_text("\n".join(lines), encoding="utf-8", errors="surrogateescape")
    return entry


def _application_bundle(command: list[str]) -> Path:
    bundle = Path.home() / "Applications/Voicekiln.app"
    script = _made(bundle / "Contents/MacOS") / "voicekiln"
    # In the background, or macOS would take a second click for a wish to see a program that has no window.
    script.write_text(f"#!/bin/sh\nnohup {shlex.join(command)} >/dev/null 2>&1 &\n", encoding="utf-8")
    script.chmod(0o755)
    with Image.open(ICON) as image:
        image.save(_made(bundle / "Contents/Resources") / "icon.icns")
    details = {
        "CFBundleName": "Voicekiln",
        "CFBundleIdentifier": "local.voicekiln",
        "CFBundlePackageType": "APPL",
        "CFBundleExecutable": script.name,
        "CFBundleIconFile": "icon.icns",
        "LSArchitecturePriority": ["arm64"],  # a bundle with only a script is otherwise run through Rosetta
    }
    (bundle / "Contents/Info.plist").write_bytes(plistlib.dumps(details))
    return bundle


def _start_menu_link(command: list[str]) -> Path:
    roaming = Path(os.environ.get("APPDATA") or Path.home() / "AppData/Roaming")
    link = _made(roaming / "Microsoft/Windows/Start Menu/Programs") / "Voicekiln.lnk"
    icon = _made(roaming / "voicekiln") / "icon.ico"
    with Image.open(ICON) as image:
        image.save(icon)
    arguments = subprocess.list2cmdline(command[1:])
    values = {"LINK_PATH": str(link), "LINK_TARGET": command[0], "LINK_ARGUMENTS": arguments, "LINK_ICON": str(icon)}
    powershell = ["powershell", "-NoProfile", "-NonInteractive", "-Command", MAKE_LINK]
    done = subprocess.run(powershell, env=os.environ | values, capture_output=True, errors="replace", timeout=120)
    if done.returncode:
        raise ChildProcessError(done.stderr.strip().partition("\n")[0])
    return link


def _made(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return folder
