from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.narration.making import FILES, write_epub
from voicekiln.errors import InputError
from voicekiln.narration.reading import read_book
from voicekiln.narration.script import write_script


def script_of(path):
    return write_script(read_book(path), "en", {})


def chapters_of(path):
    return {line.chapter: line.written for line in script_of(path) if line.chapter}


@pytest.mark.parametrize(
    ("contents", "titles"), [("nav", ["Woods", "Winter"]), ("ncx", ["Woods", "Winter"]), ("none", ["One", "Two"])]
)
def test_an_epub_is_read_in_order_without_its_notes(tmp_path, contents, titles):
    path = write_epub(tmp_path / "tree.EPUB", contents)
    expected = ["One", "Out in the woods it grew.", "Two", "Snow & ice came.", "It ended there."]
    assert [line.written for line in script_of(path)] == expected
    assert chapters_of(path) == dict(zip(titles, ["One", "Two"], strict=True))
    assert (read_book(path).title, read_book(path).author) == ("The Fir Tree", "H. C. Andersen")


def test_only_top_level_headings_begin_chapters(tmp_path):
    (path := tmp_path / "notes.md").write_text(
        "A preface.\n\n# One\n\n## Within\n\nText.\n\nThe *second*\n===\n# Three"
    )
    assert list(chapters_of(path)) == ["notes", "One", "The second", "Three"]
    path.write_text("## One\n\n### Within\n\n## Two\n")
    assert list(chapters_of(path)) == ["One", "Two"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_plain_text_has_chapters_and_indented_paragraphs_however_it_was_saved(tmp_path, encoding):
    text = (
        "CHAPTER I. The Café\n\n    She said “we’ll go” and walked down the road that led to the\nsea. It rained.\n"
        "    Chapter and verse were quoted.\n\nChapter meetings were dull.\n\nChapter Two\n\nThe end.\n"
    )
    (path := tmp_path / "novel.txt").write_text(text, encoding, newline="\r\n")
    assert list(chapters_of(path)) == ["CHAPTER I. The Café", "Chapter Two"]
    heading, wrapped, last_of_paragraph, *_ = script_of(path)
    assert wrapped.written.endswith("led to the sea.") and wrapped.pause_s < last_of_paragraph.pause_s < heading.pause_s


def test_what_cannot_be_read_is_explained(tmp_path, monkeypatch):
    locked = '<encryption><CipherReference URI="OEBPS/text/part%20a.xhtml"/></encryption>'
    write_epub(tmp_path / "locked.epub", changes={"META-INF/encryption.xml": locked})
    write_epub(tmp_path / "huge.epub", changes={"OEBPS/text/b.xhtml": " " * 20_000})
    monkeypatch.setattr("voicekiln.narration.epub.MOST_TEXT_BYTES", 10_000)
    for name, content in {"a.pdf": b"%PDF", "a.epub": b"text", "a.md": b" \n---\n", "a.txt": b"\0\0\0\1" * 99}.items():
        (tmp_path / name).write_bytes(content)
    for name, message in [
        ("absent.txt", "no file"),
        ("a.pdf", ".txt, .md or .epub"),
        ("a.epub", "not an EPUB"),
        ("a.md", "no words"),
        ("a.txt", "a.txt"),
        ("locked.epub", "DRM"),
        ("huge.epub", "Divide it"),
    ]:
        with pytest.raises(InputError, match=message):
            read_book(tmp_path / name)


@given(name=st.sampled_from(sorted(FILES)), place=st.integers(0, 400), junk=st.text("<>&/\"'!-[=#% a", max_size=6))
def test_a_damaged_epub_is_read_or_refused(tmp_path_factory, name, place, junk):
    damaged = FILES[name][:place] + junk + FILES[name][place + 3 :]
    with suppress(InputError):
        assert script_of(write_epub(tmp_path_factory.getbasetemp() / "damaged.epub", changes={name: damaged}))
