"""The commands that need no page: each calls the API and words its result. Each is named after its option."""

import signal
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from voicekiln import api, wording
from voicekiln.dataset.ingest.prepare import nothing_usable
from voicekiln.doctor import as_text
from voicekiln.errors import InputError
from voicekiln.training.launcher import under_launcher
from voicekiln.workflows.job_results import JobFailed, JobRefused
from voicekiln_ui.terminal import DONE, FAILED, INPUT_AT_FAULT, STOPPED, Outcome, TerminalProgress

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


def inspect(options: Namespace) -> Outcome:
    found = api.inspect(options.inspect)
    if not found["clips"]:
        return Outcome(INPUT_AT_FAULT, found, error=nothing_usable(found["rejected"]))
    return Outcome(DONE, found, "\n".join([_describe_clips(found), *found.get("notes", [])]))


def say(options: Namespace) -> Outcome:
    return _make_sound(api.say, options.say, options)


def respeak(options: Namespace) -> Outcome:
    return _make_sound(api.respeak, options.respeak, options)


def clean(options: Namespace) -> Outcome:
    if options.prompt:
        raise InputError("An enhancer takes no voice to imitate. Leave --prompt out.")
    return _make_sound(api.clean, options.clean, options)


def doctor(options: Namespace) -> Outcome:
    found = api.check_computer(projects=options.projects)
    return Outcome(DONE, found, as_text(found))


COMMANDS = {each.__name__: each for each in (train, prepare, status, inspect, say, respeak, clean, doctor)}


def perform(action: str, options: Namespace) -> Outcome:
    try:
        return COMMANDS[action](options)
    except (JobFailed, JobRefused) as error:
        if error.report["status"] == "stopped":
            return Outcome(STOPPED, error.report, str(error))
        return Outcome(INPUT_AT_FAULT if isinstance(error, JobRefused) else FAILED, error.report, error=str(error))


def _make_sound(function: Callable[..., dict[str, Any]], source: Any, options: Namespace) -> Outcome:
    pairs = [typed.partition("=") for typed in options.option or []]
    if not all(equals for _, equals, _ in pairs):
        raise InputError("Write each option with its value, as in: --option NAME=VALUE")
    given: dict[str, Any] = {"options": {name.strip(): value for name, _, value in pairs}}
    if options.prompt:
        given["prompt"] = options.prompt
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
    return "\n".join(lines + [f"Exported {path}" for path in report["exports"]])


def _describe_clips(found: dict[str, Any]) -> str:
    clips, rejected = found["clips"], found["rejected"]
    length = wording.duration(sum(clip["seconds"] for clip in clips))
    untranscribed = sum(clip["text"] is None for clip in clips)
    lines = [
        f"{wording.count(len(clips), 'clip')}, {length}, layout {found['layout']}; {untranscribed:,} without text."
    ]
    lines += [f"Left out {entry['source']}: {entry['reason']}" for entry in rejected[:MOST_LISTED]]
    if len(rejected) > MOST_LISTED:
        lines.append(f"... and {len(rejected) - MOST_LISTED:,} more. Add --json to see them all.")
    return "\n".join(lines)
