"""The command line's options and exit statuses. Everything heavy is imported late, so that --help is instant."""

import argparse
import gc
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from voicekiln.errors import InputError, Stopped
from voicekiln_ui.terminal import DONE, FAILED, INPUT_AT_FAULT, STOPPED, Outcome, output_kept_clean, print_outcome

ACTIONS = ("train", "prepare", "status", "inspect", "say", "respeak", "clean", "doctor")
MAKING_SOUND = {"say": '"Hello"', "respeak": "take.wav", "clean": "noisy.wav"}  # with an example of their value
PAGE_OPTIONS = ("host", "port", "share", "auth", "allow_path", "no_browser")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See --help.")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="voicekiln",
        description="Turn a few minutes of recordings into a text-to-speech voice. With no options, open the page.",
        epilog="Exit status: 0 done, 2 something in the input needs correcting, 130 stopped, 1 anything else.",
    )
    parser.add_argument("--projects", type=Path, default=Path("projects"), metavar="DIR", help="default: ./projects")
    page = parser.add_argument_group("the page")
    page.add_argument("--host", help="the address to listen on; any but 127.0.0.1 gets a login")
    page.add_argument("--port", type=int, metavar="N", help="default: 7860, or the next free one")
    page.add_argument("--share", action="store_true", help="also make a public link, with a login")
    page.add_argument("--auth", metavar="USER:PASSWORD", help="the login; VOICEKILN_AUTH may hold it instead")
    page.add_argument(
        "--allow-path", type=Path, action="append", metavar="DIR", help="a folder that a shared page may import from"
    )
    page.add_argument("--no-browser", action="store_true", help="do not open a browser")
    headless = parser.add_argument_group("without the page")
    action = headless.add_mutually_exclusive_group()
    action.add_argument("--train", type=Path, metavar="project.json", help="do every missing step, up to the export")
    action.add_argument("--prepare", type=Path, metavar="project.json", help="only import, slice and transcribe")
    action.add_argument("--status", metavar="NAME", help="show a project's latest run")
    action.add_argument(
        "--inspect", type=Path, metavar="PATH", help="show what importing a file, folder or zip would do"
    )
    action.add_argument("--say", metavar="TEXT", help="speak with the voice of --project into --out")
    action.add_argument("--respeak", type=Path, metavar="FILE", help="say a recording again in that voice, into --out")
    action.add_argument("--clean", type=Path, metavar="FILE", help="clean a recording with its enhancer, into --out")
    action.add_argument("--doctor", action="store_true", default=None, help="check what will work on this computer")
    headless.add_argument("--project", metavar="NAME", help="for --say, --respeak and --clean")
    headless.add_argument("--out", type=Path, metavar="FILE.wav", help="for the same")
    headless.add_argument("--prompt", type=Path, metavar="FILE", help="a recording of a voice to imitate")
    headless.add_argument("--option", action="append", metavar="NAME=VALUE", help="one of the recipe's own; repeatable")
    headless.add_argument("--json", action="store_true", help="print one JSON object, and nothing else, on stdout")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    as_json = "--json" in arguments
    try:
        options = build_parser().parse_args(arguments)
        as_json = options.json
        outcome = _perform(options)
    except InputError as error:
        outcome = Outcome(INPUT_AT_FAULT, {"status": "failed"}, error=str(error))
    except (Stopped, KeyboardInterrupt):
        outcome = Outcome(STOPPED, {"status": "stopped"}, "Stopped.")
    except Exception as error:
        outcome = _unexpected(error)
    print_outcome(outcome, as_json)
    return outcome.exit_status


def _perform(options: argparse.Namespace) -> Outcome:
    from voicekiln.library.projects import Library

    action = next((name for name in ACTIONS if getattr(options, name) is not None), None)
    _check_combination(options, action)
    if action is None:
        gc.set_threshold(100_000)  # at the usual 700, collecting takes a tenth of the time that Gradio needs to load
        from voicekiln_ui.serving import serve

        serve(
            Library(options.projects.expanduser().resolve()),
            host=options.host or "127.0.0.1",
            port=options.port,
            share=options.share,
            auth=options.auth,
            allow_paths=options.allow_path or [],
            open_browser=not options.no_browser,
        )
        return Outcome(DONE, None)
    from voicekiln_ui import headless

    with output_kept_clean():
        return headless.perform(action, options)


def _check_combination(options: argparse.Namespace, action: str | None) -> None:
    if action in MAKING_SOUND and not (options.project and options.out):
        example = f"--{action} {MAKING_SOUND[action]} --project NAME --out result.wav"
        raise InputError(f"--{action} needs a project and a file, as in: {example}")
    if action not in MAKING_SOUND and (options.project or options.out or options.prompt or options.option):
        raise InputError(
            "--project, --out, --prompt and --option belong to --say, --respeak and --clean. "
            "The folder of all projects is --projects."
        )
    if action is None and options.json:
        raise InputError("--json belongs to a command such as --train or --status. See --help.")
    for name in PAGE_OPTIONS if action else []:
        if getattr(options, name) and name != "no_browser":
            raise InputError(f"--{name.replace('_', '-')} belongs to the page. Remove it, or remove --{action}.")


def _unexpected(error: Exception) -> Outcome:
    import traceback

    from voicekiln.jobs.disk import DISK_FULL, is_disk_full

    if is_disk_full(error):
        return Outcome(INPUT_AT_FAULT, {"status": "failed"}, error=DISK_FULL)
    if isinstance(error, PermissionError):
        advice = f"Voicekiln is not allowed to use {error.filename}. Change its permissions, or choose another place."
        return Outcome(INPUT_AT_FAULT, {"status": "failed"}, error=advice)
    traceback.print_exception(error)
    return Outcome(FAILED, {"status": "failed"}, error=f"Voicekiln failed unexpectedly: {error!r}")
