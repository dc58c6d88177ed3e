"""The checks before training, on good data and with texts shifted by a line: python benchmarks/text_check.py VOICE...

Each VOICE is one speaker's dataset with its true text, such as a folder from benchmarks/memos.py.
"""

import argparse
import tempfile
import time
from pathlib import Path

from voicekiln.dataset.checks.gate import check_clips
from voicekiln.dataset.checks.text_check import is_shifted, measure_fits, text_findings
from voicekiln.dataset.clips import included_clips
from voicekiln.dataset.editor import edits
from voicekiln.dataset.import_options import ImportChoices
from voicekiln.dataset.ingest.prepare import prepare
from voicekiln.errors import InputError
from voicekiln.library.projects import Library
from voicekiln.progress import SILENT
from voicekiln.project.project import Project

SHIFTED_CLIPS = 20


def measure(project: Project) -> list[object]:
    clips = [clip for clip in included_clips(project) if clip.text]
    started, stopped = time.process_time(), ""
    try:
        check_clips(project, SILENT, speakers="one", needs_text=True)
    except InputError as question:
        stopped = f" Stopped: {question}"
    seconds = time.process_time() - started
    wrong = len(text_findings(project).wrong)
    voices = len(project.query("SELECT 1 FROM current_clips WHERE voice > 1"))

    few = clips[:SHIFTED_CLIPS]
    edits.delete_clips(project, [clip.id for clip in clips[SHIFTED_CLIPS:]])
    edits.set_included(project, [clip.id for clip in few], True)
    for clip, following in zip(few, few[1:] + few[:1], strict=True):
        edits.set_text(project, clip.id, following.text or "")
    measure_fits(project, SILENT)
    findings = text_findings(project)
    found = f"{len(findings.wrong)} of {len(few)}{', as a shift' * is_shifted(findings)}"
    minutes = sum(clip.seconds for clip in clips) / 60
    return [len(clips), f"{minutes:.1f}", f"{seconds:.0f}", voices, f"{wrong}{stopped}", found]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voices", type=Path, nargs="+")
    parser.add_argument("--language", default="en")
    arguments = parser.parse_args()
    print("| Voice | Clips | Minutes | CPU seconds | Dropped for the voice | For the text | Shifted texts found |")
    print("|---" * 7 + "|")
    for voice in arguments.voices:
        with tempfile.TemporaryDirectory() as scratch:
            project = Library(Path(scratch)).create("check", arguments.language)
            prepare(project, [(voice, ImportChoices())], transcribe=False)
            print("|", " | ".join(map(str, [voice.name, *measure(project)])), "|", flush=True)


if __name__ == "__main__":
    main()
