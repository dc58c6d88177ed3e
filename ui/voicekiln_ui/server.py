"""Running the page's server."""

import itertools
import logging
import os
import secrets
import signal
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path

import gradio as gr
from gradio import networking
from starlette.middleware import Middleware
from starlette.routing import Route

from voicekiln.errors import InputError
from voicekiln.files import remove
from voicekiln.library.projects import Library
from voicekiln.serving.addresses import is_loopback
from voicekiln.workflows.deletion import erase_due_everywhere
from voicekiln_ui.access import Access
from voicekiln_ui.context import page_log
from voicekiln_ui.desktop.window import open_window
from voicekiln_ui.guard import Guard
from voicekiln_ui.page import appearance, build_page

KEEP_COPIES_S = 24 * 3600
TIDY_EVERY_S = 3600


def serve(
    library: Library,
    *,
    host: str = "127.0.0.1",
    port: int | None = None,
    share: bool = False,
    auth: str | None = None,
    allow_paths: Sequence[Path] = (),
    open_browser: bool = True,
    when_ready: Callable[[str], None] = lambda _: None,
) -> int:
    """Serve until Quit, Ctrl-C or SIGTERM. Workers are not ours to end, so a run goes on."""
    host = _usable_host(host)
    if port is not None and not 0 < port < 65536:
        raise InputError(f"{port} is not a port. Choose one from 1024 to 65535.")
    auth = auth or os.environ.get("VOICEKILN_AUTH")
    exposed = share or not is_loopback(host) or bool(auth)  # a login on loopback means that a proxy stands in front
    login = choose_login(auth) if exposed else None
    copies = _prepare_environment(library, host)
    ending = threading.Event()
    page, routes = build_page(library, Access(exposed, tuple(map(_existing_folder, allow_paths))), ending.set)
    url = _launch(page, routes, host, port, login)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    when_ready(url)
    _keep_log()

    if login and not auth:
        print(f"Log in as {login[0]} with the password {login[1]}", flush=True)
    print(f"Voicekiln is at {url} with the projects in {library.folder}", flush=True)
    print("Ctrl-C closes the page. Training goes on without it.", flush=True)
    if open_browser and not exposed:
        threading.Thread(target=open_window, args=[url], daemon=True).start()
    with suppress(KeyboardInterrupt):
        if share:
            print(_share(page, url), flush=True)
        for second in itertools.count():
            if second % TIDY_EVERY_S == 0:
                remove_old_copies(copies)
                erase_due_everywhere(library)
            if ending.wait(1):  # on Windows, Ctrl-C does not interrupt the wait
                break
    return 0


def choose_login(auth: str | None) -> tuple[str, str]:
    if not auth:
        return "voicekiln", secrets.token_urlsafe(18)
    user, _, password = auth.partition(":")
    if not user.strip() or not password:
        raise InputError("--auth and VOICEKILN_AUTH take USER:PASSWORD. Give both, or leave it out to have one made.")
    return user.strip(), password


def remove_old_copies(folder: Path) -> None:
    """Gradio keeps every upload and every file it has sent. A worker may still be reading a recent one."""
    for entry in folder.glob("*"):
        with suppress(OSError):
            if time.time() - entry.stat().st_mtime > KEEP_COPIES_S:
                remove(entry)


def _usable_host(host: str) -> str:
    bare = host.strip("[] ") or "0.0.0.0"
    try:
        with socket.socket(socket.AF_INET6 if ":" in bare else socket.AF_INET) as probe:
            probe.bind((bare, 0))
    except (OSError, TypeError):
        raise InputError(f'"{host}" is not an address of this computer. Use --host 0.0.0.0 for all of them.') from None
    return f"[{bare}]" if ":" in bare else bare


def _existing_folder(path: Path) -> Path:
    folder = Path(path).expanduser().resolve()
    if not folder.is_dir():
        raise InputError(f"--allow-path {path} is not a folder. Check the path.")
    return folder


def _prepare_environment(library: Library, host: str) -> Path:
    """Returns the one folder from which Gradio may send files."""
    copies = library.page_cache
    copies.mkdir(mode=0o700, parents=True, exist_ok=True)
    os.environ["GRADIO_TEMP_DIR"] = os.environ["GRADIO_EXAMPLES_CACHE"] = str(copies)
    for widening in ("GRADIO_ALLOWED_PATHS", "GRADIO_VIBE_MODE"):  # meant for some other app
        os.environ.pop(widening, None)
    # Gradio calls itself as it starts, which fails through an office's proxy.
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    if direct != "*":
        os.environ["no_proxy"] = ",".join(filter(None, [direct, "localhost", host.strip("[]")]))
    return copies


def _launch(page: gr.Blocks, routes: list[Route], host: str, port: int | None, login: tuple[str, str] | None) -> str:
    try:
        _, url, _ = page.launch(
            server_name=host,
            server_port=port,
            auth=login,
            auth_message="Voicekiln. Unless you chose the login, it is printed where the program was started.",
            app_kwargs={"routes": routes, "middleware": [Middleware(Guard, login=bool(login), proxied=bool(login))]},
            share=False,
            inline=False,
            quiet=True,
            prevent_thread_lock=True,
            footer_links=[],
            run_history=False,
            enable_monitoring=False,
            mcp_server=False,
            ssr_mode=False,
            num_workers=0,  # they would serve files past the guard
            _frontend=False,  # skips a check of its own page that gives up after 3 s, as on a busy computer
            **appearance(),
        )
    except OSError as error:
        raise InputError(
            f"Port {port or 7860} is taken or forbidden. Voicekiln may be running already; or choose another --port."
        ) from error
    return url.rstrip("/")


def _share(page: gr.Blocks, url: str) -> str:
    try:
        link = networking.setup_tunnel(page.server_name, page.server_port, page.share_token, None, None)
    except Exception as error:  # from the network, the download of the tunnel program, or that program
        return f"The share link could not be made ({error}). Check the internet connection. {url} still works."
    return f"The share link, good for up to a week, is {link.replace('http://', 'https://', 1)}"


def _keep_log() -> None:
    file = RotatingFileHandler(page_log(), maxBytes=1_000_000, backupCount=1, encoding="utf-8", delay=True)
    for handler in (file, logging.StreamHandler()):
        handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
        logging.getLogger("voicekiln").addHandler(handler)
