from tests.support.training import new_run
from voicekiln.project.project import Project
from voicekiln.runs.records import list_runs
from voicekiln_ui.polling import Poller, Question, Watcher


def test_a_poll_reads_the_runs_once_and_the_next_sees_what_changed(
    library, stocked_project, tiny_settings, monkeypatch
):
    run, asked = new_run(stocked_project, "enhancer", tiny_settings("enhancer")), []

    def steps(project):
        return str([(each.steps, each.status()) for each in list_runs(project)])

    def counted(project, sql, *parameters, query=Project.query):
        asked.append(sql)
        return query(project, sql, *parameters)

    monkeypatch.setattr(Project, "query", counted)
    poller = Poller(library, {name: Watcher(None, steps, steps) for name in "abc"})
    question = Question(project=stocked_project.name, tab="train", fields={}, stamps=dict.fromkeys("abc", ""))
    assert [change["content"] for change in poller.answer(question)["changes"].values()] == ["[(0, 'starting')]"] * 3
    assert len(asked) == len(set(asked))
    run.update(steps=7)
    assert poller.answer(question)["changes"]["a"]["content"] == "[(7, 'starting')]" == steps(stocked_project)


def test_a_project_that_is_renamed_during_a_poll_is_no_fault(library, project, caplog):
    def renaming(project):
        library.rename("ada", "bo")
        return str(list_runs(project))

    poller = Poller(library, {"a": Watcher(None, renaming, renaming)})
    assert poller.changes(Question(project="ada", tab="train", fields={}, stamps={"a": ""})) == {}
    assert not caplog.records and [path.name for path in library.folder.iterdir()] == ["bo"]
