"""Books, with EPUBs as publishers lay them out."""

import io
import re
import zipfile

import numpy as np
from PIL import Image

BOOK = "# Woods\n\nIt grew there. Quiet winds <3 blew.\n\nIt cost $5.\n\n# Winter\n\nSnow came down.\n"
CONTAINER = """<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container"><rootfiles>
<rootfile full-path="OEBPS/content.opf" media-type="application/oebps-package+xml"/></rootfiles></container>"""
PACKAGE = """<package xmlns="http://www.idpf.org/2007/opf"><metadata xmlns:dc="http://purl.org/dc/elements/1.1/">
<dc:title>The Fir Tree</dc:title><dc:creator>H. C. Andersen</dc:creator></metadata><manifest>{contents}
<item id="b" href="text/b.xhtml" media-type="application/xhtml+xml"/>
<item id="a" href="text/part%20a.xhtml" media-type="application/xhtml+xml"/>
<item id="notes" href="text/notes.xhtml" media-type="application/xhtml+xml"/></manifest>
<spine><itemref idref="a"/><itemref idref="notes" linear="no"/><itemref idref="b"/></spine></package>"""
PAGE = """<?xml version="1.0"?><!DOCTYPE html><html xmlns="http://www.w3.org/1999/xhtml"
xmlns:epub="http://www.idpf.org/2007/ops"><head><title/><style>p {{ margin: 0 }}</style></head><body>{}</body></html>"""
LINKS = {"text/part%20a.xhtml": "Woods", "text/part%20a.xhtml#two": "Winter"}
NAV = "".join(f'<li><a href="{href}"><span>{title}</span></a></li>' for href, title in LINKS.items())
NCX = "".join(
    f'<navPoint><navLabel><text>{title}</text></navLabel><content src="{href}"/></navPoint>'
    for href, title in LINKS.items()
)
CONTENTS = {
    "nav": '<item id="nav" href="nav.xhtml" properties="nav" media-type="application/xhtml+xml"/>',
    "ncx": '<item id="ncx" href="toc.ncx" media-type="application/x-dtbncx+xml"/>',
    "none": "",
}
FILES = {
    "META-INF/container.xml": CONTAINER,
    "OEBPS/nav.xhtml": PAGE.format(f'<nav epub:type="toc"><ol>{NAV}</ol></nav>'),
    "OEBPS/toc.ncx": f'<ncx xmlns="http://www.daisy.org/z3986/2005/ncx/"><navMap>{NCX}</navMap></ncx>',
    "OEBPS/text/part a.xhtml": PAGE.format(
        '<h2>One</h2><p><span class="cap">O</span>ut in the\n woods<a epub:type="noteref" href="#n">1</a> it grew.</p>'
        '<span epub:type="pagebreak" id="p2"/><h2><a id="two"/>Two</h2><p>Snow &amp; ice&nbsp;came.</p>'
    ),
    "OEBPS/text/notes.xhtml": PAGE.format("<p>A footnote.</p>"),
    "OEBPS/text/b.xhtml": PAGE.format("<div>It ended<br/>there.</div>"),
}


def cues_of(path):
    def seconds(stamp):
        return float(np.dot([float(part) for part in re.split("[:,.]", stamp)], [3600, 60, 1, 0.001]))

    found = re.findall(r"(?m)^(\d\d:\S+) --> (\S+)\n(.*)", path.read_text(encoding="utf-8"))
    return [(seconds(start), seconds(end), text) for start, end, text in found]


def picture(form="PNG", mode="RGB"):
    Image.new(mode, (60, 90), "red").save(saved := io.BytesIO(), form)
    return saved.getvalue()


def write_epub(path, contents="nav", changes=None):
    files = FILES | {"OEBPS/content.opf": PACKAGE.format(contents=CONTENTS[contents])} | (changes or {})
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path
