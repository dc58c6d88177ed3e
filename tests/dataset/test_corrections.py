import re
import zipfile

import pytest

from tests.dataset.making import Notes, bring, rows, write, zipped
from voicekiln.dataset import history
from voicekiln.dataset.editor import edits
from voicekiln.dataset.editor.ljspeech import export_dataset
from voicekiln.errors import InputError
from voicekiln.workflows.dataset_jobs import add_recordings

LISTED = "x/a|One cat.\nb c|Two cats.\ny/a|3 cats.|Three cats."
BEFORE = ["One cat.", "Two cats.", "Three cats."]


@pytest.fixture
def data(tmp_path, project):
    files = {"x/a.wav": 0, "b c.flac": 1, "y/a.flac": 2, "metadata.csv": LISTED}
    bring(project, folder := write(tmp_path / "data", files))
    return folder


@pytest.fixture
def exported(tmp_path, project, data):
    with zipfile.ZipFile(project.path(export_dataset(project)["file"])) as archive:
        archive.extractall(tmp_path / "exported")
    return tmp_path / "exported/metadata.csv"


def said(project):
    return [row["text"] for row in rows(project)]


def add(project, path):
    add_recordings(project, progress := Notes(), uploads=[str(path)])
    return " ".join(progress.notes)


@pytest.mark.parametrize("in_zip", [False, True])
@pytest.mark.parametrize("row", ["{old}|{new}", "{new}|{old}", "{new}|{new}"])
def test_a_corrected_export_updates_the_texts_says_how_many_and_is_undone(tmp_path, project, exported, in_zip, row):
    listed = exported.read_text()
    for old in (BEFORE[0], BEFORE[2]):
        listed = listed.replace(f"{old}|{old}", row.format(old=old, new=old.replace("cat", "hat")))
    exported.write_text(listed)
    given = zipped(exported.parent, tmp_path / "again.zip") if in_zip else exported
    edits.set_text(project, rows(project)[1]["id"], "Typed since.")
    assert "Updated the text of 2 clips" in add(project, given)
    assert "Updated" not in add(project, given)
    assert said(project) == ["One hat.", "Typed since.", "Three hats."]
    assert history.undo(project) == "correcting the text of 2 clips"
    assert said(project) == [BEFORE[0], "Typed since.", BEFORE[2]]


def test_the_users_own_list_corrects_only_the_clips_that_it_names_clearly(tmp_path, project, data):
    notes = add(project, write(tmp_path, {"fixed.csv": "a|Which one?\nb c|Two hats."}) / "fixed.csv")
    assert said(project) == [BEFORE[0], "Two hats.", BEFORE[2]]
    assert "a is missing" in notes
    with pytest.raises(InputError, match="other is missing"):
        add(project, write(tmp_path, {"metadata.csv": "other|Hello."}) / "metadata.csv")


def test_adding_a_folder_again_changes_only_its_corrected_rows(tmp_path, project, data):
    write(data, {"metadata.csv": LISTED.replace("One cat", "One hat")})
    assert "Updated the text of 1 clip." in add(project, zipped(data, tmp_path / "data.zip"))
    assert said(project) == ["One hat.", *BEFORE[1:]]
    history.undo(project)
    assert said(project) == BEFORE


@pytest.mark.parametrize("text", ["=1+1", "+1 is one", "@home", "- Yes", "so,=A1", 'so;"-A1"', "a|=b"])
def test_an_export_holds_no_formula_and_changes_no_text_when_it_is_added_again(project, data, text):
    edits.set_text(project, rows(project)[1]["id"], text)
    with zipfile.ZipFile(exported := project.path(export_dataset(project)["file"])) as archive:
        listed = archive.read("metadata.csv").decode()
    assert not any(cell.lstrip('"').startswith(("=", "+", "-", "@")) for cell in re.split("[,;|]", listed))
    assert text.replace(" ", "") in listed.replace(" ", "")
    add(project, exported)
    assert said(project)[1] == text
