"""The Dataset tab: bring recordings in, see how good they are, and mend them."""

from voicekiln.dataset.checks.health import totals
from voicekiln.jobs.kinds import LANES
from voicekiln.jobs.queue import latest_job
from voicekiln.project.project import Project
from voicekiln.wording import count, duration
from voicekiln_ui.context import PageContext
from voicekiln_ui.tabs.dataset import adding, checking, editor, recording, tools

ADDING = ("import", "practice", "transcribe")


def build(app: PageContext) -> None:
    app.guide(_guide)
    whisper = adding.build(app)
    recording.build(app)
    app.follow(LANES["dataset"])
    checking.build(app, whisper)
    tools.build(app, editor.build(app))
    app.link("Go to Tokenize", "tokenize")


def state(project: Project) -> str:
    job = latest_job(project, ADDING)
    if job and job.active:
        return "working"
    if project.query("SELECT 1 FROM current_clips WHERE state = 'included' LIMIT 1"):
        return "done"
    return "failed" if job and job.error else ""


def _guide(project: Project) -> tuple[str, str]:
    total, job = totals(project), latest_job(project, LANES["dataset"])
    done = (
        f"{count(total.clips, 'clip')}, {duration(total.seconds)} in all." if total.clips else "There are no clips yet."
    )
    if total.clips and project.get_value("practice_voice"):
        done += " The practice clips are synthetic."
    if job and job.active:
        return done, "Wait for the work below. You may close this page meanwhile."
    if not total.clips:
        return done, "Add recordings of one speaker, record some here, or try with a practice voice."
    if total.untranscribed and adding.needs_text(project):
        return done, f"Press Transcribe, or type the text: it is missing for {count(total.untranscribed, 'clip')}."
    if total.flagged:
        return done, f"Listen to the {count(total.flagged, 'flagged clip')} and mend or exclude, then go to Tokenize."
    return done, "Listen to a few clips if you like, then go to Tokenize."
