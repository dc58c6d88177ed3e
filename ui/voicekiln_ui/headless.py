"""The commands that need no page: each calls the API and words its result. Each is named after its option."""

import os
import signal
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from datetime import timedelta
from typing import Any

from voicekiln import api, wording
from voicekiln.dataset.ingest.prepare import nothing_usable
from voicekiln.doctor import as_text
from voicekiln.errors import InputError
from voicekiln.narration.formats import SUFFIXES
from voicekiln.training.launcher import under_launcher
from voicekiln.workflows.status import JobFailed, JobRefused
from voicekiln_ui.terminal import (
    DONE,
    FAILED,
    INPUT_AT_FAULT,
    STOPPED,
    Outcome,
    TerminalProgress,
    output_kept_clean,
    print_outcome,
    printable,
)

MOST_LISTED = 20
PRINTED_SCORES = ("si_sdr", "likeness", "wer", "quality")


def train(options: Namespace) -> Outcome:
    if under_launcher():
        report = api.train_launched(options.train, projects=options.projects)
    else:
        with _stoppable() as progress:
            report = api.train(options.train, projects=options.projects, progress=progress)
    return Outcome(DONE, report, _describe_run(report) if report else "")


def prepare(options: Namespace) -> Outcome:
    with _stoppable() as progress:
        found = api.prepare(options.prepare, projects=options.projects, progress=progress)
    return Outcome(DONE, found, _describe_clips(found))


def status(options: Namespace) -> Outcome:
    report = api.status(options.status, projects=options.projects)
    return Outcome(DONE, report, _describe_run(report))


def use(options: Namespace) -> Outcome:
    report = api.use(options.use, options.project, projects=options.projects, speed=options.speed)
    return Outcome(DONE, report, '"{project}" now uses {version}, at speed {speed:g}.'.format(**report))


def inspect(options: Namespace) -> Outcome:
    found = api.inspect(options.inspect)
    if not found["clips"]:
        return Outcome(INPUT_AT_FAULT, found, error=nothing_usable(found["rejected"]))
    return Outcome(DONE, found, "\n".join([_describe_clips(found), *found.get("notes", [])]))


def say(options: Namespace) -> Outcome:
    if options.say.lower().endswith(SUFFIXES) and os.path.isfile(os.path.expanduser(options.say)):  # noqa: PTH111, PTH113
        raise InputError(f'--say would speak the name "{options.say}". To speak the file, use --narrate in its place.')
    if options.out:
        return _make_sound(api.say, options.say, options)
    from voicekiln.audio.playback import play

    given = _delivery(options)
    with TerminalProgress() as progress:
        voice = api.load_voice(options.project, projects=options.projects, progress=progress)
        seconds = play(voice.stream(options.say, **given))
    return Outcome(DONE, {"out": None, "seconds": seconds}, f"Played {seconds:.1f} s of speech.")


def narrate(options: Namespace) -> Outcome:
    if options.list:
        found = api.list_chapters(options.narrate, chapters=options.chapters)
        names = ", ".join("{word} ({count:,})".format(**each) for each in found["names"][:MOST_LISTED])
        lines = [*map(_describe_chapter, found["chapters"]), *[f"Names and rare words: {names}"] * bool(names)]
        return Outcome(DONE, found, "\n".join([*lines, *found["warnings"]]))
    passed_on = (
        "projects",
        "subtitles",
        "check",
        "revoice",
        "chapters",
        "title",
        "author",
        "narrator",
        "cover",
        "dialogue",
    )
    given = _delivery(options) | {name: getattr(options, name) for name in passed_on}
    with _stoppable() as progress:
        made = api.narrate(options.narrate, options.project, options.out, progress=progress, **given)
    return Outcome(DONE, made, _describe_narration(made))


def respeak(options: Namespace) -> Outcome:
    return _make_sound(api.respeak, options.respeak, options)


def clean(options: Namespace) -> Outcome:
    if options.prompt:
        raise InputError("An enhancer takes no voice to imitate. Leave --prompt out.")
    return _make_sound(api.clean, options.clean, options)


def serve(options: Namespace) -> Outcome:
    given = {name: getattr(options, name) for name in ("projects", "host", "port", "wyoming_port", "api_key", "voice")}
    server = api.speech_server(**given)
    at = server.listening
    lines = [f"OpenAI's speech API is at {at.url}", *([f"Wyoming is at tcp://{at.wyoming}"] if at.wyoming else [])]
    lines += [f"Voices: {', '.join(at.voices) or 'none yet'}"]
    lines += [*([f"Default voice: {at.default_voice}"] if at.default_voice else []), "Ctrl-C stops the server."]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        for warning in at.warnings:
            TerminalProgress().note(warning, warning=True)
        print_outcome(Outcome(DONE, {"status": "serving"} | asdict(at), "\n".join(lines)), options.json)
        with output_kept_clean():
            server.run()
    return Outcome(DONE, None)


def delete(options: Namespace) -> Outcome:
    folder = api.project_folder(options.delete, projects=options.projects)
    if not options.yes:
        if not sys.stdin.isatty():
            raise InputError(f"This deletes {folder} for good, with its recordings and voices. Add --yes to confirm.")
        print(printable(f"Delete {folder} for good, with its recordings and voices? [y/N] "), end="", flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            return Outcome(STOPPED, {"status": "stopped"}, "Nothing was deleted.")
    report = api.delete(options.delete, projects=options.projects)
    return Outcome(DONE, report, f'Deleted "{report["project"]}", which freed {wording.size(report["freed_bytes"])}.')


def doctor(options: Namespace) -> Outcome:
    found = api.check_computer(projects=options.projects)
    return Outcome(DONE, found, as_text(found))


COMMANDS = {
    each.__name__: each for each in (train, prepare, status, use, inspect, say, narrate, respeak, clean, delete, doctor)
}


def perform(action: str, options: Namespace) -> Outcome:
    try:
        return COMMANDS[action](options)
    except (JobFailed, JobRefused) as error:
        if error.report["status"] == "stopped":
            return Outcome(STOPPED, error.report, str(error))
        return Outcome(INPUT_AT_FAULT if isinstance(error, JobRefused) else FAILED, error.report, error=str(error))


def _delivery(options: Namespace) -> dict[str, Any]:
    """Those of the API's arguments for how to speak that were given."""
    pairs = [typed.partition("=") for typed in options.option or []]
    if not all(equals for _, equals, _ in pairs):
        raise InputError("Write each option with its value, as in: --option NAME=VALUE")
    given = {name: value for name in ("prompt", "speed", "variation") if (value := getattr(options, name)) is not None}
    return given | {"options": {name.strip(): value for name, _, value in pairs}}


def _make_sound(function: Callable[..., dict[str, Any]], source: Any, options: Namespace) -> Outcome:
    given = _delivery(options)
    with TerminalProgress() as progress:
        made = function(source, options.project, options.out, projects=options.projects, progress=progress, **given)
    return Outcome(DONE, made, f"Wrote {made['seconds']:.1f} s of speech to {made['out']}")


@contextmanager
def _stoppable() -> Iterator[TerminalProgress]:
    """Signals are recorded rather than raised, so that none can fall between starting a worker and watching it."""
    with TerminalProgress() as progress:
        usual = {number: signal.signal(number, progress.request_stop) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield progress
        finally:
            for number, handler in usual.items():
                signal.signal(number, handler)


def _describe_run(report: dict[str, Any]) -> str:
    if report["run"] is None:
        return f"{report['project']}: {report.get('activity', report['status'])}; {report['clips']:,} clips."
    amount = f"{wording.count(report['steps'], 'step')} on {wording.count(report['clips'], 'clip')}"
    lines = [f"{report['project']}, {report['run']} ({report['recipe']}): {report['status']}, {amount}."]
    lines += [report[key] for key in ("activity", "error") if report.get(key)]
    if None not in report["validation"].values():
        lines.append("Loss on held-out clips: {before:.4g} before, {after:.4g} after.".format(**report["validation"]))
    for who in ("input", "base", "recommended", "real"):
        scores = report["scores"].get(who) or {}
        figures = [f"{name} {scores[name]:.2f}" for name in PRINTED_SCORES if scores.get(name) is not None]
        lines += [f"{who.title()}: {', '.join(figures)}"] if figures else []
    lines += [f"Warning: {warning}" for warning in report["warnings"]]
    lines += [f"Exported {path}" for path in report["exports"]]
    lines += [f"The voice in use is that of {report['in_use']}."] if report["in_use"] else []
    return "\n".join(lines + ([advice] if (advice := report["scores"].get("advice")) else []))


def _describe_chapter(chapter: dict[str, Any]) -> str:
    words = wording.count(chapter["words"], "word")
    return f"{chapter['number']:3}. {chapter['title']} ({words}{'' if chapter['included'] else ', left out'})"


def _describe_narration(made: dict[str, Any]) -> str:
    length, chapters = wording.duration(made["seconds"]), wording.count(len(made["chapters"]), "chapter")
    lines = [f"Wrote {length} in {chapters} to {made['out']}"]
    lines += [f"Wrote the subtitles to {made['subtitles']}"] if made["subtitles"] else []
    lines += [f"{made['spoken']:,} of {wording.count(made['sentences'], 'sentence')} had to be spoken."]
    if left_out := ", ".join(chapter["title"] for chapter in made["left_out"]):
        lines.append(f"Left out: {left_out}. --list shows the chapters, and --chapters chooses them.")
    doubtful = [
        f'At {timedelta(seconds=int(each["start"]))}, "{each["text"]}": {each["reason"]}' for each in made["doubtful"]
    ]
    return "\n".join(lines + _shortened(doubtful))


def _shortened(lines: list[str]) -> list[str]:
    rest = [f"... and {len(lines) - MOST_LISTED:,} more. Add --json to see them all."]
    return lines[:MOST_LISTED] + rest * (len(lines) > MOST_LISTED)


def _describe_clips(found: dict[str, Any]) -> str:
    clips, rejected = found["clips"], found["rejected"]
    length = wording.duration(sum(clip["seconds"] for clip in clips))
    untranscribed = sum(clip["text"] is None for clip in clips)
    lines = [
        f"{wording.count(len(clips), 'clip')}, {length}, layout {found['layout']}; {untranscribed:,} without text."
    ]
    return "\n".join(lines + _shortened([f"Left out {entry['source']}: {entry['reason']}" for entry in rejected]))
