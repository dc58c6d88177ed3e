# ruff: noqa: E501 (a page on each line)
import re
import zipfile
from contextlib import suppress

import docx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.narration.making import CONTENTS, FILES, PACKAGE, PAGE, picture, write_epub
from voicekiln.errors import InputError
from voicekiln.narration.book import unpacked_cover
from voicekiln.narration.chapters import outline_of
from voicekiln.narration.formats import read_book
from voicekiln.narration.gutenberg import HEADER, LICENCE
from voicekiln.narration.preview import unusual_words
from voicekiln.narration.script import lines_of
from voicekiln.text.directions import Directions
from voicekiln.text.passages import Reader


def script_of(path, choice=None):
    lines = lines_of(outline_of(read_book(path), choice).chapters, {"": Reader("en", {}, False)}, Directions())
    return [line for line, included in lines if included]


def listed(path):
    """The titles, with a minus before those that are left out."""
    return ["-" * (not chapter.included) + chapter.title for chapter in outline_of(read_book(path)).chapters]


def said(path):
    return [line.spoken for line in script_of(path)]


@pytest.fixture
def text(tmp_path):
    def text(content, suffix=".txt"):
        (path := tmp_path / f"book{suffix}").write_text(content, encoding="utf-8")
        return path

    return text


@pytest.fixture
def epub(tmp_path):
    """Its first page is named by the contents as Woods, and at the id "two" as Winter."""

    def epub(first, second="<p>End.</p>", contents="nav", **changes):
        pages = {"OEBPS/text/part a.xhtml": PAGE.format(first), "OEBPS/text/b.xhtml": PAGE.format(second)}
        return write_epub(tmp_path / "book.epub", contents, pages | changes)

    return epub


def chapters_of(path):
    return {line.chapter: line.written for line in script_of(path) if line.chapter}


@pytest.mark.parametrize(
    ("contents", "titles"), [("nav", ["Woods", "Winter"]), ("ncx", ["Woods", "Winter"]), ("none", ["One", "Two"])]
)
def test_an_epub_is_read_in_order_without_its_notes(tmp_path, contents, titles):
    path = write_epub(tmp_path / "tree.EPUB", contents)
    expected = ["One", "Out in the woods it grew.", "Two", "Snow & ice came.", "It ended", "there."]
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
    for name, content in {
        "a.pdf": b"%PDF",
        "a.epub": b"text",
        "a.docx": b"text",
        "a.srt": b"text",
        "a.vtt": b"\n00:05.000 --> 00:01.000\nText",
        "a.md": b" \n---\n",
        "a.txt": b"\0\0\0\1" * 99,
    }.items():
        (tmp_path / name).write_bytes(content)
    for name, message in [
        ("absent.txt", "no file"),
        ("a.pdf", ".docx, .epub, .srt or .vtt"),
        ("a.epub", "not an EPUB"),
        ("a.docx", "damaged"),
        ("a.srt", "no times"),
        ("a.vtt", "line 2"),
        ("", "is a folder"),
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


PROSE = "It stood by the river."


@pytest.mark.parametrize(
    ("content", "titles"),
    [
        ("CHAPTER 1\nThe Mill\n\n@\n\nCHAPTER 2\nThe Weir\n\n@", ["CHAPTER 1: The Mill", "CHAPTER 2: The Weir"]),
        ("Chapter One - Mill\n\n@\n\nChapter Twenty-Two—Weir\n\n@", ["Chapter One - Mill", "Chapter Twenty-Two—Weir"]),
        ("Chapter 1\n@\nChapter 2\n@\nChapter 3 was dull.\n@", ["Chapter 1", "Chapter 2"]),
        ("I\n\n@\n\nII.\n\n@\n\n12\n\n@", ["I", "II."]),
        ("Kapitel Eins\n\n@\n\nEpilogue\n\n@", ["Kapitel Eins", "Epilogue"]),
        (
            "PART ONE\n\nChapter 1\n\n@\n\nPART TWO\n\nChapter 1\n\n@",
            ["PART ONE", "Chapter 1", "PART TWO", "Chapter 1"],
        ),
        ("# The Valley\n\n## Mill\n\n@\n\n### Wheel\n\n@\n\n## Weir\n\n@", ["Mill", "Weir"]),
        ("# Valley\n\n## Part 1\n\n### A\n\n@\n\n## Part 2\n\n### B\n\n@", ["Part 1", "A", "Part 2", "B"]),
        ("# Valley\n\nChapter 1\n\n@\n\nChapter 2\n\n@", ["Chapter 1", "Chapter 2"]),
        ("Contents\nChapter 1\nChapter 2\n\nChapter 1\n\n@\n\nChapter 2\n\n@", ["-Contents", "Chapter 1", "Chapter 2"]),
        ("CONTENTS\n\nThe Mill\n\nThe Weir\n\n@", ["-CONTENTS", "After the contents"]),
        ("# Valley\n\n## Contents\n\n- A\n- B\n\n## A\n\n@\n\n## Index\n\nMill, 3, 4.", ["-Contents", "A", "-Index"]),
        ("© 1999 Mill Press\n\n# A\n\n@\n\n# Index\n\n@\n\n# Cover\n\n" + "@ " * 90, ["-book", "A", "Index", "Cover"]),
        ("All rights reserved. @", ["book"]),
        ("THE MILL\n\nby\n\nAnn Lee\n\nChapter 1\n\n@\n\nChapter 2\n\n@", ["Chapter 1", "Chapter 2"]),
        ("# About\n\n@\n\n# Findings\n\n@ @\n\n# Recommendations\n\n@", ["-About", "Findings", "Recommendations"]),
        (
            "# Chapter 1\n\n@\n\n# Chapter 2\n\n@\n\n# Recommendations\n\n@",
            ["Chapter 1", "Chapter 2", "-Recommendations"],
        ),
        ("# A\n\n@ @ @\n\n# B\n\n@ All rights reserved.", ["A", "B"]),
    ],
)
def test_chapters_and_matter_are_found(text, content, titles):
    assert listed(text(content.replace("@", PROSE))) == titles


def test_a_gutenberg_text_begins_with_its_title_and_ends_before_its_licence(text):
    path = text(
        "The Project Gutenberg eBook\n\nTitle: The Mill\n\nAuthor: A. Lee\n\n"
        "*** START OF THE PROJECT GUTENBERG EBOOK THE MILL ***\n\n[Illustration: A\nmill]\n\n"
        "CONTENTS\n\n CHAPTER I. Water\n\n CHAPTER L. Fire\n\nCHAPTER I.\nWater\n\n"
        "It was _very_ old[1]--and [Pg 2]wet.\n\n[Footnote 1: Built in\n1700.]\n\n     *     *     *\n\nYes.\n\n"
        "CHAPTER L.\nFire\n\nIt burned.\n\n*** END OF THE PROJECT GUTENBERG EBOOK THE MILL ***\n\nThe licence.\n"
    )
    chapters = ["CHAPTER I. Water", "CHAPTER L. Fire"]
    assert listed(path) == [
        "-Project Gutenberg's header",
        "-CONTENTS",
        *chapters,
        "-Notes",
        "-Project Gutenberg's licence",
    ]
    assert " ".join(said(path)).lower() == (
        "the mill a-lee chapter 1. water it was very old – and wet. yes. chapter 50. fire it burned."
    )
    assert [line.written for line in script_of(path, "5")] == ["Built in 1700."]
    everything = [line.written for line in script_of(path, "all")]
    assert everything[-1] == "The licence." and "The Mill" not in everything


def test_every_roman_chapter_number_is_said_as_its_number(text):
    tens, units = (re.split("/", each) for each in ("/X/XX/XXX/XL/L/LX/LXX", "/I/II/III/IV/V/VI/VII/VIII/IX"))
    numerals = [ten + unit for ten in tens for unit in units][1:]
    for form in ("CHAPTER {}.", "Chapter {}", "{}", "## {}. A Title"):
        path = text("".join(f"{form.format(numeral)}\n\n{PROSE}\n\n" for numeral in numerals))
        numbers = [int(re.search(r"\d+", line.spoken)[0]) for line in script_of(path) if line.chapter]
        assert numbers == list(range(1, 80))


def test_pages_copied_from_a_pdf_read_as_the_text_did(text):
    pages = [
        "The mill-wheel stood by the river, and it was a beau-",
        "tiful thing to see on a summer morning, that old mill-\nwheel of his, when it turned in the light of the",
        "sun. It stood so for many a year after the miller had\n\n17\n\ngone.",
    ]
    path = text("\f".join(f"THE VALLEY\n\n{page}\n\n{number}\n" for number, page in enumerate(pages, 1)))
    assert said(path) == [
        "The mill-wheel stood by the river, and it was a beautiful thing to see on a summer morning, "
        "that old mill-wheel of his, when it turned in the light of the sun.",
        "It stood so for many a year after the miller had gone.",
    ]


def test_note_marks_and_page_numbers_are_not_read_and_notes_are_set_apart(epub, text):
    path = epub(
        '<p id="r">It closed in 1921.<a href="b.xhtml#n1"><sup>4</sup></a> It had 30<sup><a href="b.xhtml#n2">5</a></sup>'
        ' men and 10<sup>6</sup> seeds.<sup>6</sup> It broke at <span class="pagenum">7</span>noon on the 1<sup>st</sup>.'
        '</p><p id="two">See <a href="b.xhtml#end">2</a>.</p>',
        '<p id="n1"><a href="part%20a.xhtml#r">[4]</a> A note.</p><p><a id="n2"/>Another.</p><p id="end">End.</p>',
    )
    year, staff, noon, *rest = said(path)
    assert (year, noon, rest) == (
        "It closed in nineteen twenty-one.",
        "It broke at noon on the 1st.",
        ["See 2.", "End."],
    )
    assert staff == "It had 30 men and 10 to the power of 6 seeds."
    assert [line.written for line in script_of(path, "3")] == ["A note.", "Another."]
    path = text("It closed.[^1] Nobody came.\n\n[^1]: See the ledger.\n", ".md")
    assert (said(path), listed(path)) == (["It closed.", "Nobody came."], ["book", "-Notes"])


def test_lines_cells_and_scenes_have_their_pauses(epub):
    broken = "It was a line that the end of a page broke in the"
    lines = script_of(
        epub(
            "<h1>Chapter 2<br/>Flood</h1><p>It is still<br/>It is dry</p><table><tr><td>Spring</td><td>20</td><td>5</td></tr>"
            f"</table><header>Aside</header><aside>A note</aside><p>* * *</p><p><img alt='D'/>awn.</p><hr/><p>{broken}</p><p>middle.</p>"
        )
    )
    assert [(line.spoken, line.pause_s) for line in lines[:-1]] == [
        *[("Chapter 2", 0.45), ("Flood", 1.1), ("It is still", 0.45), ("It is dry", 0.75), ("Spring, 20, 5", 0.75)],
        *[("Aside", 0.75), ("A note", 1.6), ("Dawn.", 1.6), (f"{broken} middle.", 0.75)],
    ]


def test_the_matter_that_an_epub_marks_is_left_out(epub):
    path = epub(
        '<section id="pg-header"><h2>The eBook</h2></section><p class="toc">One</p><p class="toc">Two</p>'
        f'<h2 id="two">Two</h2><p>{PROSE}</p>',
        '<p>More.</p><section epub:type="backmatter colophon"><p>Set in type.</p></section><div id="pg-footer">Terms.</div>',
    )
    assert [title for title in listed(path) if title[0] != "-"] == ["Winter"] and len(listed(path)) == 5
    assert said(path) == ["The Fir Tree", "H C Andersen", "Two", PROSE, "More."]
    guide = '<guide><reference type="copyright-page" href="text/b.xhtml"/></guide></package>'
    package = PACKAGE.format(contents=CONTENTS["ncx"]).replace("</package>", guide)
    path = epub('<p>One.</p><p id="two">Two.</p>', "<p>Printed in Bath.</p>", **{"OEBPS/content.opf": package})
    assert listed(path) == ["Woods", "Winter", "-Copyright"]
    path = epub('<p>One.</p><p id="two">Two.</p>', f"<p>{PROSE}</p>" * 400, **{"OEBPS/content.opf": package})
    assert said(path).count(PROSE) == 400


@pytest.mark.parametrize("line", ["<br/>\n", "</p><p>"])
def test_an_older_gutenberg_epub_is_read_without_its_header_and_licence(epub, line):
    header = ["Free for anyone.", "*** START OF THIS PROJECT GUTENBERG EBOOK FIR ***", "", "Produced by the team", ""]
    licence = [
        "End of the Project Gutenberg EBook of Fir",
        "",
        "*** END OF THIS PROJECT GUTENBERG EBOOK FIR ***",
        "Terms.",
    ]
    cover = '<item id="c" href="c.png" media-type="image/png"/>'
    guide = '<guide><reference type="cover" href="c.png"/></guide></package>'
    package = PACKAGE.format(contents=CONTENTS["ncx"] + cover).replace("</package>", guide)
    path = epub(
        f'<p>{line.join(header)}</p><p>{PROSE}</p><h2 id="two">Two</h2><p>Snow.</p><p>{line.join(licence)}</p>',
        "<p>More terms.</p>",
        **{"OEBPS/content.opf": package, "OEBPS/c.png": picture()},
    )
    assert said(path) == ["The Fir Tree", "H C Andersen", PROSE, "Two", "Snow."]
    assert [title for title in listed(path) if title[0] == "-"] == [f"-{HEADER}", f"-{LICENCE}"]
    assert unpacked_cover(read_book(path).cover).data == picture()


def test_epubs_that_readers_open_are_read(epub, tmp_path):
    latin = '<?xml version="1.0" encoding="iso-8859-1"?><p>The café.</p>'.encode("latin-1")
    assert said(epub("<p>One.</p>", **{"OEBPS/text/b.xhtml": latin})) == ["One.", "The café."]

    package = PACKAGE.format(contents="").replace("</spine>", '<itemref idref="b"/></spine>')
    assert said(epub("<p>One.</p>", **{"OEBPS/content.opf": package})) == ["One.", "End."]

    package = PACKAGE.format(contents="").replace("text/b.", "text/mère.")
    path = epub("<p>One.</p>", **{"OEBPS/content.opf": package})
    assert said(path) == ["One."] and "mère.xhtml" in read_book(path).warnings[0]
    path = epub("<p>One.</p>", **{"OEBPS/content.opf": package, "OEBPS/text/m??re.xhtml": "<p>Two.</p>"})
    path.write_bytes(path.read_bytes().replace(b"m??re", "mère".encode()))  # without the zip's flag for UTF-8
    assert said(path) == ["One.", "Two."]

    with zipfile.ZipFile(epub("<p>One.</p>")) as archive:
        archive.extractall(tmp_path / "folder.epub")
    assert said(tmp_path / "folder.epub") == ["One.", "End."]


def test_a_word_document_has_its_headings(tmp_path):
    document = docx.Document()
    document.styles.add_style("toc 1", docx.enum.style.WD_STYLE_TYPE.PARAGRAPH)
    for words, style in [("Valley", "Title"), ("Mill 1", "toc 1"), ("Mill", "Heading 1"), ("Press <Enter>.", None)]:
        document.add_paragraph(words, style)
    document.paragraphs[-1].add_run("2").font.superscript = True
    for words, style in [("Wheel", "Heading 2"), ("Weir", "Heading 1"), (PROSE, None)]:
        document.add_paragraph(words, style)
    document.core_properties.title, document.core_properties.author = "The Valley", "A. Lee"
    document.save(path := tmp_path / "book.docx")
    assert listed(path) == ["-Contents", "Mill", "Weir"]
    assert (
        said(path) == ["Valley", "Mill", "Press Enter.", "Wheel", "Weir", PROSE] and read_book(path).author == "A. Lee"
    )


@pytest.mark.parametrize(
    ("metadata", "attributes", "page"),
    [
        ('<meta name="cover" content="art"/>', "", ""),
        ("", 'properties="cover-image"', ""),
        ("", "", '<reference type="cover" href="text/notes.xhtml"/>'),
    ],
)
def test_a_book_with_a_cover_begins_with_its_title_and_has_the_chapters_of_its_contents(
    epub, metadata, attributes, page
):
    translator = '<dc:creator id="t">M. Howitt</dc:creator><meta refines="#t" property="role">trl</meta>'
    item = f'<item id="art" href="art.png" media-type="image/png" {attributes}/>'
    package = PACKAGE.format(contents=CONTENTS["nav"] + item).replace(
        "</metadata>", f"{metadata}{translator}</metadata>"
    )
    files = {"OEBPS/content.opf": package.replace("</package>", f"<guide>{page}</guide></package>")}
    files |= {"OEBPS/art.png": picture(), "OEBPS/text/notes.xhtml": PAGE.format('<img src="../art.png"/>')}
    book = read_book(path := epub('<p>XL</p><p>One.</p><p id="two">Two.</p>', **files))
    assert (unpacked_cover(book.cover).data, book.author) == (picture(), "H. C. Andersen")
    assert said(path)[:4] == ["The Fir Tree", "H C Andersen", "40", "One."] and listed(path) == ["Woods", "Winter"]
    book = read_book(epub("<p>One.</p>", **files | {"OEBPS/art.png": b"<svg/>"}))
    assert not book.cover and "cover" in book.warnings[0]


def test_a_title_page_that_the_contents_lack_opens_the_first_chapter(epub):
    nav = FILES["OEBPS/nav.xhtml"].replace('a.xhtml"', 'a.xhtml#one"')
    path = epub('<p>THE<br/>FIR TREE</p><h2 id="one">One</h2><p id="two">Two.</p>', **{"OEBPS/nav.xhtml": nav})
    assert (listed(path), said(path)[:3]) == (["Woods", "Winter"], ["THE", "Fir tree", "One"])


def test_a_scene_ends_at_a_class_or_a_rare_empty_paragraph(epub):
    def scene_ends(page):
        return [line.written for line in script_of(epub(page, contents="none")) if line.pause_s == 1.6]

    prose = f"<p>{PROSE}</p>" * 6
    assert scene_ends(f'{prose}<p>Dusk.</p><p>&#160;</p><p>Dawn.</p><p class="scene-break">Noon.</p>') == [
        "Dusk.",
        "Dawn.",
    ]
    assert scene_ends(prose.replace("</p>", "</p><p><br/></p>")) == []


def test_gutenbergs_notation_and_credits_are_not_said(text):
    path = text(
        "Title: Mill\n\n*** START OF THIS PROJECT GUTENBERG EBOOK MILL ***\n\nProduced by A. Typist and\nfriends\n\n"
        "BOOK IV THE END\n\nAn _un_happy man[oe]uvre on the 4^{th}.[Sidenote: A year.]\n\n"
        "End of the Project Gutenberg EBook of Mill\n\n*** END OF THIS PROJECT GUTENBERG EBOOK MILL ***"
    )
    assert said(path)[1:] == ["An unhappy manoeuvre on the 4th."]
    assert said(text("---\ntitle: 'Mill'\n---\n# CHAPTER XL THE END\n\n# Book I Was\n", ".md")) == [
        "Chapter 40 the end",
        "Book 1 Was",
    ]
    assert read_book(path.with_suffix(".md")).title == "Mill"


def test_a_long_text_is_parsed_in_sections_to_the_same_lines(text, monkeypatch):
    path = text(f"# A\n\n{PROSE}\n\n***\n\n```\nOne\n\nTwo\n```\n\nYes.\n\nNo.\n\n# B\n\nEnd.", ".md")
    whole = script_of(path)
    monkeypatch.setattr("voicekiln.text.markup.LONGEST_PARSED", 1)
    monkeypatch.setattr("voicekiln.narration.script.BLOCKS_AT_A_TIME", 2)
    assert script_of(path) == whole


def test_names_and_rare_words_are_listed_by_frequency(text):
    path = text(
        "# The Mill\n\nSiobhan met Ann by the mill. Then I saw Siobhan’s slithy cat, and Siobhan said that it was not hers."
    )
    assert list(unusual_words(outline_of(read_book(path))).items()) == [("Siobhan", 3), ("Ann", 1), ("slithy", 1)]
    assert unusual_words(outline_of(read_book(text("Quizás llegó Xavi temprano. Nadie quiso decirlo.")))) == {"Xavi": 1}


LINES = [
    "Contents",
    "Chapter 1",
    "Chapter 2",
    "PART ONE",
    "I",
    "II",
    "# Index",
    "## Cover",
    "* * *",
    "A Title",
    PROSE,
    "",
]


@given(st.lists(st.sampled_from(LINES), max_size=14), st.sampled_from(["\n", "\n\n"]))
def test_the_chapters_hold_every_word_in_order(tmp_path_factory, lines, between):
    (path := tmp_path_factory.getbasetemp() / "any.txt").write_text(content := between.join([*lines, "End."]))
    read = [
        line for chapter in outline_of(read_book(path)).chapters for block in chapter.blocks for line in block.lines
    ]
    words = iter(re.findall(r"\w+", " ".join(read)))  # the title may be said again
    assert all(word in words for word in re.findall(r"\w+", content))
