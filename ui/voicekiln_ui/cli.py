"""The command line's options and exit statuses. Everything heavy is imported late, so that --help is instant."""

import argparse
import gc
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import NoReturn

from voicekiln.contract.amounts import plain_number
from voicekiln.errors import InputError, Stopped
from voicekiln_ui.terminal import DONE, FAILED, INPUT_AT_FAULT, STOPPED, Outcome, output_kept_clean, print_outcome

MAKING_SOUND = {  # with an example of their value and of --out
    "say": ('"Hello"', "result.wav"),
    "narrate": ("book.epub", "book.m4b"),
    "respeak": ("take.wav", "result.wav"),
    "clean": ("noisy.wav", "result.wav"),
}
ACTIONS = ("train", "prepare", "status", "use", "inspect", *MAKING_SOUND, "serve", "delete", "doctor", "shortcut")
PAGE = None
BELONGS_TO: dict[str, tuple[str | None, ...]] = {
    "project": (*MAKING_SOUND, "use"),
    **dict.fromkeys(("out", "option"), tuple(MAKING_SOUND)),
    "speed": ("say", "narrate", "use"),
    "variation": ("say", "narrate"),
    **dict.fromkeys(("subtitles", "check", "revoice", "list", "chapters"), ("narrate",)),
    **dict.fromkeys(("title", "author", "narrator", "cover", "dialogue"), ("narrate",)),
    **dict.fromkeys(("host", "port"), (PAGE, "serve")),
    **dict.fromkeys(("wyoming_port", "api_key", "voice"), ("serve",)),
    **dict.fromkeys(("share", "auth", "allow_path"), (PAGE,)),
    "prompt": ("say", "respeak", "clean"),
    "yes": ("delete",),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See --help.")


def _number(kind: Callable[[str], float], expected: str, typed: str) -> float:
    try:
        return kind(plain_number(typed))
    except ValueError:
        raise argparse.ArgumentTypeError(f'it should be {expected}, not "{typed}"') from None


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="voicekiln",
        description="Turn a few minutes of recordings into a text-to-speech voice. With no options, open the page.",
        epilog="Exit status: 0 done, 2 something in the input needs correcting, 130 stopped, 1 anything else.",
    )
    parser.register("type", int, partial(_number, int, "a whole number, such as 8880"))
    parser.register("type", float, partial(_number, float, "a number, such as 1.2"))
    parser.add_argument("--projects", type=Path, default=Path("projects"), metavar="DIR", help="default: ./projects")
    page = parser.add_argument_group("the page")
    page.add_argument(
        "--host", help="the address to listen on; any but 127.0.0.1 gets a login, or with --serve needs a key"
    )
    page.add_argument("--port", type=int, metavar="N", help="default: 7860 or the next free one; with --serve, 8880")
    page.add_argument("--share", action="store_true", help="also make a public link, with a login")
    page.add_argument("--auth", metavar="USER:PASSWORD", help="the login; VOICEKILN_AUTH may hold it instead")
    page.add_argument(
        "--allow-path", type=Path, action="append", metavar="DIR", help="a folder that a shared page may import from"
    )
    page.add_argument("--no-browser", action="store_true", help="open neither a window nor a browser")
    headless = parser.add_argument_group("without the page")
    action = headless.add_mutually_exclusive_group()
    action.add_argument("--train", type=Path, metavar="project.json", help="do every missing step, up to the export")
    action.add_argument("--prepare", type=Path, metavar="project.json", help="only import, slice and transcribe")
    action.add_argument("--status", metavar="NAME", help="show a project's latest run")
    action.add_argument("--use", metavar="RUN", help="make this run the voice in use of --project")
    action.add_argument(
        "--inspect", type=Path, metavar="PATH", help="show what importing a file, folder or zip would do"
    )
    action.add_argument("--say", metavar="TEXT", help="speak with the voice of --project, aloud or into --out")
    action.add_argument("--narrate", type=Path, metavar="FILE", help="speak a book, or subtitles at their times")
    action.add_argument("--respeak", type=Path, metavar="FILE", help="say a recording again in that voice, into --out")
    action.add_argument("--clean", type=Path, metavar="FILE", help="clean a recording with its enhancer, into --out")
    action.add_argument("--serve", action="store_true", default=None, help="serve the voices by OpenAI's speech API")
    action.add_argument("--delete", metavar="NAME", help="delete a project for good, with its recordings and voices")
    action.add_argument("--doctor", action="store_true", default=None, help="check what will work on this computer")
    action.add_argument("--shortcut", action="store_true", default=None, help="add Voicekiln to your applications")
    headless.add_argument("--project", metavar="NAME", help="for --say, --narrate, --respeak, --clean and --use")
    headless.add_argument(
        "--out", type=Path, metavar="FILE.wav", help="where the sound goes; --narrate also takes .m4b or FOLDER/"
    )
    headless.add_argument("--prompt", type=Path, metavar="FILE", help="a recording of a voice to imitate")
    headless.add_argument("--option", action="append", metavar="NAME=VALUE", help="one of the recipe's own; repeatable")
    headless.add_argument("--speed", type=float, metavar="X", help="0.5 to 2; with --use it becomes the default")
    headless.add_argument("--variation", type=float, metavar="X", help="for --say and --narrate: 0 (steady) to 2")
    headless.add_argument("--subtitles", type=Path, metavar="FILE.srt", help="for --narrate; or .vtt")
    headless.add_argument(
        "--check", action="store_true", help="for --narrate: list the sentences that Whisper mishears"
    )
    headless.add_argument("--list", action="store_true", help="for --narrate: list the chapters, and speak nothing")
    headless.add_argument("--chapters", metavar="2-5,9|all", help="for --narrate: those to read, by --list's numbers")
    for tag in ("title", "author", "narrator"):
        headless.add_argument(f"--{tag}", metavar="TEXT", help=f"for --narrate: the {tag} that players show")
    headless.add_argument("--cover", type=Path, metavar="IMAGE", help="for --narrate: in place of the book's own")
    headless.add_argument("--dialogue", metavar="NAME", help="for --narrate: another project, to say what is in quotes")
    headless.add_argument("--revoice", action="store_true", help="for --narrate: change the book to the voice in use")
    headless.add_argument("--wyoming-port", type=int, metavar="N", help="for --serve: also answer Home Assistant here")
    headless.add_argument("--api-key", metavar="KEY", help="for --serve; VOICEKILN_API_KEY may hold it instead")
    headless.add_argument("--voice", metavar="NAME", help="for --serve: the voice for clients that name none of ours")
    headless.add_argument("--yes", action="store_true", help="for --delete: do not ask")
    headless.add_argument("--json", action="store_true", help="print one JSON object, and nothing else, on stdout")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    as_json = "--json" in arguments
    try:
        options = build_parser().parse_args(arguments)
        as_json = options.json
        with_slash = [Path(each.removeprefix("--out=")) for each in arguments if each.endswith(("/", os.sep))]
        if options.narrate and options.out in with_slash:  # a Path drops the slash that asks for a folder
            options.out = f"{options.out}{os.sep}"
        outcome = _perform(options)
    except InputError as error:
        outcome = Outcome(INPUT_AT_FAULT, {"status": "failed"}, error=str(error))
    except (Stopped, KeyboardInterrupt):
        outcome = Outcome(STOPPED, {"status": "stopped"}, "Stopped.")
    except Exception as error:
        outcome = _unexpected(error)
    try:
        print_outcome(outcome, as_json)
    except OSError as error:  # the output goes to a file on a full disk, or to a program that has ended
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python would try again as it exits
        outcome = Outcome(FAILED, None) if isinstance(error, BrokenPipeError) else _unexpected(error)
        with suppress(OSError):
            print_outcome(outcome, as_json=False)
    return outcome.exit_status


def _perform(options: argparse.Namespace) -> Outcome:
    action = next((name for name in ACTIONS if getattr(options, name) is not None), None)
    _check_combination(options, action)
    if action is PAGE:
        _open_page(options)
        return Outcome(DONE, None)
    if action == "shortcut":
        from voicekiln_ui.desktop.shortcut import add_shortcut

        place = add_shortcut(options.projects.expanduser())
        return Outcome(DONE, {"shortcut": str(place)}, f"Voicekiln is among your applications, as {place}")
    from voicekiln_ui import headless

    if action == "serve":  # it prints its result as it starts
        return headless.serve(options)
    with output_kept_clean():
        return headless.perform(action, options)


def _open_page(options: argparse.Namespace) -> None:
    from voicekiln_ui.desktop.instance import Instance
    from voicekiln_ui.desktop.window import open_window

    projects = options.projects.expanduser().resolve()
    instance = Instance(projects)
    # A launch that says how to serve wants a server of its own, and a page with a login has no window.
    login = options.share or options.auth or os.environ.get("VOICEKILN_AUTH")
    local = not login and options.host in (None, "127.0.0.1", "localhost")
    if local and options.port is None and not options.no_browser and (url := instance.running_at()):
        print(f"Voicekiln is running already, at {url}", flush=True)
        open_window(url)
        return
    with instance.serving() if local else nullcontext(lambda _: None) as publish:
        gc.set_threshold(100_000)  # at the usual 700, collecting takes a tenth of the time that Gradio needs to load
        from voicekiln.library.projects import Library
        from voicekiln_ui.server import serve

        serve(
            Library(projects),
            host=options.host or "127.0.0.1",
            port=options.port,
            share=options.share,
            auth=options.auth,
            allow_paths=options.allow_path or [],
            open_browser=not options.no_browser,
            when_ready=publish,
        )


def _check_combination(options: argparse.Namespace, action: str | None) -> None:
    if action == "say" and not options.project:
        raise InputError('--say needs a project, as in: --say "Hello" --project NAME')
    if action in MAKING_SOUND and action != "say" and not options.list and not (options.project and options.out):
        example = "--{} {} --project NAME --out {}".format(action, *MAKING_SOUND[action])
        raise InputError(f"--{action} needs a project and a file, as in: {example}")
    if action == "use" and not options.project:
        raise InputError("--use needs a project, as in: --use run-002 --project NAME")
    if action is PAGE and options.json:
        raise InputError("--json belongs to a command such as --train or --status. See --help.")
    for name, owners in BELONGS_TO.items():
        if action not in owners and (value := getattr(options, name)) is not None and value is not False:
            *others, last = [f"--{owner}" if owner else "the page" for owner in owners]
            listed = f"{', '.join(others)} and {last}" if others else last
            advice = "The folder of all projects is --projects." if name == "project" else "Remove it."
            raise InputError(f"--{name.replace('_', '-')} belongs to {listed}. {advice}")


def _unexpected(error: Exception) -> Outcome:
    import traceback

    from voicekiln.errors import DISK_FULL, is_disk_full

    if is_disk_full(error):
        return Outcome(INPUT_AT_FAULT, {"status": "failed"}, error=DISK_FULL)
    if isinstance(error, PermissionError):
        advice = f"Voicekiln is not allowed to use {error.filename}. Change its permissions, or choose another place."
        return Outcome(INPUT_AT_FAULT, {"status": "failed"}, error=advice)
    traceback.print_exception(error)
    return Outcome(FAILED, {"status": "failed"}, error=f"Voicekiln failed unexpectedly: {error!r}")
