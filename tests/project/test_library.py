import pytest

from voicekiln.errors import InputError
from voicekiln.project import migrations
from voicekiln.project.project import DATABASE


def test_create_rename_and_delete(library):
    library.create("Ada's <voice>; DROP", "en-gb").set_value("note", "kept")
    renamed = library.rename("Ada's <voice>; DROP", "ada")
    assert (library.names(), renamed.language, renamed.get_value("note")) == (["ada"], "en_GB", "kept")
    with pytest.raises(InputError, match="already a project"):
        library.create("ada")
    with pytest.raises(InputError, match='Did you mean "ada"'):
        library.open("adda")
    library.delete("ada")
    assert list(library.folder.iterdir()) == []


def test_a_folder_of_other_files_does_not_become_a_project(library):
    (library.folder / "takes").mkdir(parents=True)
    (library.folder / "takes" / "one.wav").touch()
    with pytest.raises(InputError, match="already holds other files"):
        library.create("takes")


def test_the_database_keeps_a_rollback_journal_and_a_format_version(project):
    assert project.query("PRAGMA journal_mode") == [{"journal_mode": "delete"}]
    assert project.query("PRAGMA user_version") == [{"user_version": migrations.FORMAT_VERSION}]


def test_a_newer_or_damaged_database_is_refused_untouched(library, project):
    with project.connect() as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="newer Voicekiln"):
        library.open("ada")
    project.path(DATABASE).write_bytes(b"not a database" * 99)
    with pytest.raises(InputError, match="cannot be read"):
        library.open("ada")
    assert project.path(DATABASE).read_bytes() == b"not a database" * 99


@pytest.mark.parametrize("fails", [False, True])
def test_a_later_migration_applies_whole_or_not_at_all(library, project, monkeypatch, fails):
    later = type(migrations.migrations)("voicekiln")

    @later()
    def format_next(db):
        db.execute("CREATE TABLE added (a)")
        db.execute("SELECT * FROM missing" if fails else "SELECT 1")

    monkeypatch.setattr(migrations, "migrations", later)
    monkeypatch.setattr(migrations, "FORMAT_VERSION", migrations.FORMAT_VERSION + 1)
    if fails:
        with pytest.raises(InputError):
            library.open("ada")
    else:
        assert library.open("ada").language == "en"
    assert bool(project.query("SELECT 1 FROM sqlite_master WHERE name = 'added'")) != fails
    assert project.query("PRAGMA user_version")[0]["user_version"] == migrations.FORMAT_VERSION - fails


def test_a_stored_path_cannot_leave_the_project(project):
    with pytest.raises(InputError, match="outside its own folder"):
        project.path("runs/../../other")
