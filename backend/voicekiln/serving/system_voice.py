"""Making a project's voice the user's default one in speech-dispatcher, on Linux, and undoing that."""

import os
import re
import shlex
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import platformdirs
import psutil

from voicekiln.errors import InputError
from voicekiln.files import replacing
from voicekiln.project.project import Project
from voicekiln.serving.service import finished_voice

MODULE = "voicekiln"
ENDING_S = 5
SYSTEM_SETTINGS = Path("/etc/speech-dispatcher/speechd.conf")
_BEGIN, _END = "# Added by Voicekiln", "# End of what Voicekiln added"
_ADDED = re.compile(f"{_BEGIN}\n.*?{_END}\n".encode(), re.DOTALL)


def install(project: Project) -> None:
    """The other projects' voices are listed too."""
    if sys.platform != "linux" or not shutil.which("speech-dispatcher"):
        raise InputError(
            "This needs Linux with speech-dispatcher, which the computer that runs Voicekiln lacks. "
            "On Debian or Ubuntu: sudo apt install speech-dispatcher"
        )
    if not finished_voice(project):
        raise InputError(f'"{project.name}" has no finished voice yet. Train one first.')
    platformdirs.user_data_path(ensure_exists=True)  # speech-dispatcher looks for modules by way of it
    with replacing(_launcher()) as partial:
        partial.write_bytes(_script(project))
        partial.chmod(0o755)
    own = _own_settings()
    # The user's file takes the place of the system's.
    inherits = not own and SYSTEM_SETTINGS.exists()
    lines = [f'Include "{SYSTEM_SETTINGS}"'] if inherits else []
    # Modules are found by themselves only while none is listed.
    if re.search(rb"(?im)^\s*AddModule\b", SYSTEM_SETTINGS.read_bytes() if inherits else own):
        lines.append(f'AddModule "{MODULE}" "{_launcher()}" "{MODULE}.conf"')
    added = "\n".join([_BEGIN, *lines, f"DefaultModule {MODULE}", _END, ""])
    _save_settings(own + b"\n" * (own[-1:] not in b"\n") + added.encode())


def uninstall() -> None:
    _launcher().unlink(missing_ok=True)
    _save_settings(_own_settings())


def is_installed() -> bool:
    return _launcher().exists()


def is_default(project: Project) -> bool:
    """Not once Voicekiln or the project has been moved or renamed."""
    return is_installed() and _launcher().read_bytes() == _script(project)


def _launcher() -> Path:
    return platformdirs.user_data_path().parent / "libexec/speech-dispatcher-modules" / f"sd_{MODULE}"


def _script(project: Project) -> bytes:
    module = "voicekiln.serving.speech_dispatcher"
    command = shlex.join([sys.executable, "-P", "-m", module, str(project.folder.parent), project.name])
    return os.fsencode(f"#!/bin/sh\nexec {command}\n")


def _settings_file() -> Path:
    return (platformdirs.user_config_path("speech-dispatcher") / "speechd.conf").resolve()  # it may be a link


def _own_settings() -> bytes:
    return _ADDED.sub(b"", _settings_file().read_bytes()) if _settings_file().exists() else b""


def _save_settings(settings: bytes) -> None:
    if settings:
        with replacing(_settings_file()) as partial:
            partial.write_bytes(settings)
    else:
        _settings_file().unlink(missing_ok=True)
    _end_dispatcher()


def _end_dispatcher() -> None:
    """The next program that speaks starts it again. A reload would not notice a settings file coming or going."""
    folder = Path(os.environ.get("XDG_RUNTIME_DIR") or platformdirs.user_cache_path())
    with suppress(OSError, ValueError, psutil.Error):
        process = psutil.Process(int((folder / "speech-dispatcher/pid/speech-dispatcher.pid").read_text()))
        if process.name() == "speech-dispatcher":
            process.terminate()
            process.wait(ENDING_S)
