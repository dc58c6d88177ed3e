import os
import re
from types import SimpleNamespace

import gradio as gr
import pytest

from tests.support.jobs import at_work
from voicekiln.errors import Stopped
from voicekiln.jobs.queue import add_job, get_job, log_path, update_job
from voicekiln.jobs.worker import JobProgress
from voicekiln_ui.access import Access
from voicekiln_ui.context import PageContext
from voicekiln_ui.header import Frame
from voicekiln_ui.job_display import JobDisplay
from voicekiln_ui.poll import Question
from voicekiln_ui.recipe_form import drafts
from voicekiln_ui.tabs import tokenize

IMPORTS = JobDisplay(("import",))


def age(project, job_id):
    update_job(project, job_id, created_at=0)


def test_a_waiting_job_does_not_hide_the_one_at_work(project):
    with at_work(project, "import", activity="Slicing") as first, at_work(project, "import", "queued") as second:
        assert "Slicing" in IMPORTS.html(project) and "1 more task" in IMPORTS.html(project)
        IMPORTS.stop(project)
        assert [get_job(project, job).stop_requested for job in (first, second)] == [True, False]


def test_counted_work_says_how_long_it_has_left(project, monkeypatch):
    def left(at_s, activity, done):
        monkeypatch.setattr("voicekiln.jobs.worker.time", SimpleNamespace(monotonic=lambda: at_s))
        progress.show(activity, done, 20)
        return re.findall("about (.*) left", IMPORTS.html(project))

    with at_work(project, "import") as job:
        progress = JobProgress(project, job)
        assert left(100, "Slicing", 2) == left(101, "Slicing", 3) == []
        assert left(124, "Slicing", 5) == ["2 min"]
        assert left(200, "Reading", 6) == []


def test_plain_notes_are_folded_and_go_some_time_after_the_end(project):
    with at_work(project, "import") as job:
        JobProgress(project, job).note("Resampled")
    age(project, job)
    log_path(project, job).parent.mkdir(exist_ok=True)
    log_path(project, job).touch()
    assert "Resampled" in IMPORTS.html(project).partition("<details")[2]
    os.utime(log_path(project, job), (0, 0))
    assert IMPORTS.html(project) == ""


@pytest.mark.parametrize("ending", [{"status": "finished"}, {"status": "failed", "error": "KeyError: 7"}])
def test_warnings_and_failures_stay_until_dismissed(project, ending):
    with at_work(project, "import", ending=ending) as job:
        JobProgress(project, job).note("Left out 3.", warning=True)
    age(project, job)
    in_view, _, folded = IMPORTS.html(project).partition("<details")
    assert "Left out 3." in in_view + folded and "KeyError" not in in_view
    assert ("KeyError" in folded) == ("error" in ending)
    IMPORTS.dismiss(project)
    assert IMPORTS.html(project) == ""


@pytest.mark.parametrize(("status", "state"), [("failed", "failed"), ("interrupted", "failed"), ("stopped", "")])
def test_the_tokenize_tab_is_marked_when_its_job_did_not_work(project, status, state):
    job, _ = add_job(project, "tokenize", {"recipe_name": drafts.chosen_recipe(project), "values": {}})
    update_job(project, job, status=status)
    assert tokenize.state(project) == state


def test_stopping_is_no_error(library, project, monkeypatch):
    def stopped(_):
        raise Stopped

    monkeypatch.setattr(PageContext, "tell", staticmethod((told := []).append))
    with gr.Blocks(analytics_enabled=False) as page:
        PageContext(library, Access()).on(gr.Button().click, stopped, outputs=[gr.Textbox()])
    [handler] = [each.fn for each in page.fns.values() if each.fn]
    assert handler(None, project.name) == gr.skip() and told == ["Stopped."]


def test_the_header_puts_the_open_projects_work_first_and_outlives_a_failing_tab(library, project):
    frame = Frame(library, {"dataset": lambda _: "done", "train": lambda _: 1 / 0})
    with at_work(library.create("bo"), "train") as training, at_work(project, "narrate", done=1, total=4) as narrating:
        jobs = [("ada", narrating), ("bo", training), ("deleted", 1)]
        question = Question(project="ada", tab="train", fields={}, stamps={}, jobs=jobs)
        state = frame.state(question)
        assert [(work["text"], work["tab"]) for work in state["work"]] == [
            ("Narrating, 25%", "use"),
            ("Training", "train"),
        ]
        assert (state["tabs"], state["ended"]) == ({"dataset": "done"}, [])
    assert [each["text"] for each in frame.state(question)["ended"]] == [
        "Narrating has finished",
        "Training has finished",
    ]
