"""The commands that need no page. Each is named after its option."""

import logging
import signal
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from voicekiln import wording
from voicekiln.contract.model_kinds import CLEANS, RESPEAKS, ModelKind
from voicekiln.errors import InputError
from voicekiln.jobs.launch import follow
from voicekiln.jobs.queue import Job, add_job, job_notes, log_path, request_stop
from voicekiln.library.projects import Library
from voicekiln.project.project import Project
from voicekiln.runs.records import get_run
from voicekiln.training.launcher import launched_rank, under_launcher
from voicekiln.workflows import commands
from voicekiln.workflows.spec import Spec, read_spec
from voicekiln_ui.terminal import DONE, FAILED, INPUT_AT_FAULT, STOPPED, Outcome, TerminalProgress

MOST_LISTED = 20
PRINTED_SCORES = ("si_sdr", "likeness", "wer", "quality")


def train(library: Library, options: Namespace) -> Outcome:
    if launched_rank():
        from voicekiln.training.rank_worker import serve_commands

        serve_commands()
        return Outcome(DONE, None)
    spec = read_spec(options.train)
    with _stop_signals() as signals:
        project, job_id = _train_here(library, spec) if under_launcher() else commands.submit_training(library, spec)
        job = _watch(project, job_id, signals)
    run = get_run(project, job.result["run"]) if job.result else commands.run_of_job(project, job_id)
    report = commands.run_report(run) if run else commands.empty_report(project, job.status)
    if job.status == "finished":
        return Outcome(DONE, report, _describe_run(report))
    return _unfinished(project, job, report)


def prepare(library: Library, options: Namespace) -> Outcome:
    spec = read_spec(options.prepare)
    with _stop_signals() as signals:
        project, job_id = commands.submit_preparation(library, spec)
        job = _watch(project, job_id, signals)
    return Outcome(DONE, job.result, _describe_clips(job.result)) if job.result else _unfinished(project, job, {})


def status(library: Library, options: Namespace) -> Outcome:
    report = commands.project_report(library.open(options.status))
    return Outcome(DONE, report, _describe_run(report))


def inspect(library: Library, options: Namespace) -> Outcome:
    from voicekiln.dataset.import_options import ImportChoices
    from voicekiln.dataset.ingest.prepare import inspect, nothing_usable

    found = inspect(options.inspect.expanduser().absolute(), ImportChoices())
    if not found["clips"]:
        return Outcome(INPUT_AT_FAULT, found, error=str(nothing_usable(found["rejected"])))
    return Outcome(DONE, found, "\n".join([_describe_clips(found), *found.get("notes", [])]))


def say(library: Library, options: Namespace) -> Outcome:
    from voicekiln.speaking.synthesize import say_to_file

    with TerminalProgress() as progress:
        project = library.open(options.project)
        return _wrote(say_to_file(project, options.say, options.out.expanduser(), progress, **_manner(options)))


def respeak(library: Library, options: Namespace) -> Outcome:
    return _convert(library, options, RESPEAKS, options.respeak)


def clean(library: Library, options: Namespace) -> Outcome:
    return _convert(library, options, CLEANS, options.clean)


def doctor(library: Library, options: Namespace) -> Outcome:
    from voicekiln.doctor import as_text, report

    found = report(library.folder)
    return Outcome(DONE, found, as_text(found))


def _convert(library: Library, options: Namespace, kind: ModelKind, recording: Path) -> Outcome:
    from voicekiln.speaking.synthesize import convert_to_file

    with TerminalProgress() as progress:
        project, out = library.open(options.project), options.out.expanduser()
        return _wrote(convert_to_file(project, kind, recording.expanduser(), out, progress, **_manner(options)))


def _manner(options: Namespace) -> dict[str, Any]:
    pairs = [typed.partition("=") for typed in options.option or []]
    if not all(equals for _, equals, _ in pairs):
        raise InputError("Write each option with its value, as in: --option NAME=VALUE")
    prompt = options.prompt and options.prompt.expanduser()
    return {"prompt": prompt, "options": {name.strip(): value for name, _, value in pairs}}


def _wrote(made: dict[str, Any]) -> Outcome:
    return Outcome(DONE, made, f"Wrote {made['seconds']:.1f} s of speech to {made['out']}")


def _train_here(library: Library, spec: Spec) -> tuple[Project, int]:
    """The launcher has made the processes, and this one, their leader, is the worker."""
    from voicekiln.jobs.worker import log_to, run_job
    from voicekiln.training import distributed

    with distributed.initialized_if_launched():
        project = commands.project_for(library, spec)
        job_id, is_new = add_job(project, "pipeline", {"spec": spec.model_dump(mode="json")})
        if is_new:
            log_path(project, job_id).parent.mkdir(exist_ok=True)
            log_to(logging.StreamHandler())
            log_to(logging.FileHandler(log_path(project, job_id), encoding="utf-8"))
            run_job(project, job_id)
    return project, job_id


@contextmanager
def _stop_signals() -> Iterator[list[int]]:
    """Collected rather than raised, so that none can fall between starting a worker and watching it."""
    received: list[int] = []
    usual = {
        number: signal.signal(number, lambda n, _: received.append(n)) for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield received
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)


def _watch(project: Project, job_id: int, signals: list[int]) -> Job:
    seen = 0
    with TerminalProgress() as progress:
        for job in follow(project, job_id):
            for note in [] if under_launcher() else job_notes(project, job_id, seen):  # there the log showed them
                progress.note(note.text, warning=note.warning)
                seen = note.id
            if job.active and signals and not job.stop_requested:
                request_stop(project, job_id)
                progress.note("Stopping once the work so far is saved.")
            elif job.active:
                progress.show(job.activity, job.done, job.total)
    return job


def _unfinished(project: Project, job: Job, report: dict[str, Any]) -> Outcome:
    report = report | {"status": job.status}
    if job.status == "stopped":
        saved = f" at step {report['steps']:,}, with a checkpoint saved" if report.get("steps") else ""
        return Outcome(STOPPED, report, f"Stopped{saved}. Run the same command to go on.")
    killed = (
        "The worker was killed, perhaps for lack of memory. Run the same command to go on from the last checkpoint. "
        f"Its log is {log_path(project, job.id)}."
    )
    return Outcome(INPUT_AT_FAULT if job.input_at_fault else FAILED, report, error=job.error or killed)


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
