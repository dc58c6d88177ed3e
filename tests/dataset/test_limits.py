import stat
import tempfile
import zipfile

import pytest

from tests.dataset.making import look, reasons, rows, texts, write, zipped
from voicekiln.dataset import files
from voicekiln.dataset.ingest import uploads
from voicekiln.errors import InputError
from voicekiln.progress import SILENT
from voicekiln.workflows.dataset_jobs import add_recordings


@pytest.fixture
def sound(tmp_path):
    return (write(tmp_path / "private", {"secret.wav": 7}) / "secret.wav").read_bytes()


def test_escaping_entries_and_links_are_refused_and_nothing_is_left_behind(tmp_path, sound, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    link = zipfile.ZipInfo("link.wav")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in ["good.wav", "../up.wav", "..\\up.wav", f"{tmp_path}/absolute.wav", "__MACOSX/._good.wav"]:
            archive.writestr(zipfile.ZipInfo(name), sound)
        archive.writestr(link, str(tmp_path / "private/secret.wav"))
    before = set(tmp_path.rglob("*"))
    result = look(tmp_path / "a.zip")
    assert [clip["member"] for clip in result["clips"]] == ["good.wav"]
    assert sorted(reason[:12] for reason in reasons(result).values()) == ["it is a link"] + ["its name lea"] * 3
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(("limit", "message"), [("MAX_ZIP_ENTRIES", "entries"), ("MAX_UNPACKED_BYTES", "unpacked")])
def test_a_zip_past_a_limit_is_refused_before_anything_is_unpacked(tmp_path, monkeypatch, limit, message):
    archive = zipped(write(tmp_path / "data", {"a.wav": 0, "b.wav": 1, "c.wav": 2}), tmp_path / "a.zip")
    monkeypatch.setattr(files, limit, 2)
    monkeypatch.setattr(zipfile.ZipFile, "open", None)
    with pytest.raises(InputError, match=message):
        look(archive)


@pytest.mark.parametrize("name", ["a/" * 51 + "b.wav", "b" * 1001])
def test_a_zip_with_an_endless_path_is_refused(tmp_path, name):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(name, b"")
    with pytest.raises(InputError, match="1,000 characters or 50 folders"):
        look(tmp_path / "a.zip")


def test_a_damaged_zip_is_explained(tmp_path):
    archive = zipped(write(tmp_path / "data", {"a.wav": 0, "b.wav": 1}), tmp_path / "a.zip")
    whole = archive.read_bytes()
    archive.write_bytes(whole[:1000] + b"torn" + whole[1004:])
    assert (list(texts(look(archive))), list(reasons(look(archive)))) == (["b"], ["a.zip/a.wav"])
    archive.write_bytes(whole[:1000])
    assert "not a whole zip" in reasons(look(archive))["a.zip"]


def test_only_a_list_on_this_computer_may_reach_outside_its_folder(tmp_path, project, sound):
    manifest = f"a|Mine.\n{tmp_path}/private/secret.wav|Absolute.\n../private/secret|Relative.\nlink|Linked."
    data = write(tmp_path / "data", {"a.wav": 0, "metadata.csv": manifest})
    assert "secret" in texts(look(data))
    assert list(texts(look(zipped(data, tmp_path / "data.zip")))) == ["a"]
    add_recordings(project, SILENT, uploads=[str(file) for file in data.iterdir()], confined=False)
    (data / "link.wav").symlink_to(tmp_path / "private/secret.wav")
    add_recordings(project, SILENT, path=str(data), confined=True)
    assert [row["text"] for row in rows(project)] == ["Mine."]


def test_a_playlist_disguised_as_audio_opens_no_other_file(tmp_path, sound):
    write(tmp_path / "private", {"list.mp3": "ffconcat version 1.0\nfile secret.wav\n"})
    assert look(tmp_path / "private/list.mp3")["clips"] == []


def test_uploads_past_the_limit_or_with_one_name_are_refused(tmp_path, monkeypatch):
    write(tmp_path, {"x/a.wav": 0, "y/a.wav": 1})
    files = [tmp_path / "x/a.wav", tmp_path / "y/a.wav"]
    with pytest.raises(InputError, match="Two of the files"):
        uploads.gather(files, tmp_path / "one")
    monkeypatch.setattr(uploads, "MAX_UPLOAD_BYTES", 1000)
    with pytest.raises(InputError, match="An upload can hold"):
        uploads.gather(files, tmp_path / "two")
