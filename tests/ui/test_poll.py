from unittest import mock

from tests.support.training import new_run
from voicekiln.project import store
from voicekiln.project.project import Project
from voicekiln.runs.records import list_runs
from voicekiln_ui.poll import Poller, Question, Watcher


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


def test_a_poll_connects_no_more_often_for_more_watchers(library, project):
    def connections(watchers):
        poller = Poller(library, {name: Watcher(None, lambda project: project.language) for name in watchers})
        with mock.patch.object(store, "connect", wraps=store.connect) as connect:
            answer = poller.answer(Question(project="ada", tab="train", fields={}, stamps=dict.fromkeys(watchers, "")))
        assert len(answer["changes"]) == len(watchers)
        return connect.call_count

    assert connections("abcdef") == connections("a")


def test_a_poll_goes_on_with_the_database_that_it_had_to_restore(library, stocked_project):
    def language(project):
        return project.language

    stocked_project.back_up()
    stocked_project.path("project.db").write_bytes(b"damaged" * 1000)
    poller = Poller(library, {"a": Watcher(None, language, language)})
    answer = poller.answer(Question(project="ada", tab="train", fields={}, stamps={"a": ""}))
    assert answer["changes"]["a"]["content"] == "en"
