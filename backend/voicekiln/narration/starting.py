"""The fronts' side: check a request, keep its text, and start the job."""

import tempfile
import time
from dataclasses import asdict
from pathlib import Path

from voicekiln.errors import InputError
from voicekiln.jobs.launch import submit
from voicekiln.narration.output import AUDIO_SUFFIXES, SUBTITLE_SUFFIXES
from voicekiln.narration.reading import read_book
from voicekiln.narration.records import Delivery, Narration
from voicekiln.project.project import Project
from voicekiln.speaking.synthesize import check_target, synthesis_options
from voicekiln.speaking.voices import find_voice


def submit_narration(
    project: Project, source: Path | str, delivery: Delivery, out: Path, subtitles: Path | None, check: bool
) -> int:
    """`source` is a file, or the name of a narration whose text the project holds."""
    voice = find_voice(project, delivery.voice)
    if not voice.kind.takes_text:
        raise InputError(f"{voice.run.id} takes a recording, not a text. Choose another voice.")
    options = synthesis_options(voice, None, delivery.options, delivery.speed, delivery.variation).options
    settings = asdict(Delivery(voice.name, float(delivery.speed), float(delivery.variation), dict(options)))
    narration = Narration(project, source if isinstance(source, str) else source.name)
    book = narration.book(narration.state().get("version", "")) if isinstance(source, str) else read_book(source)
    for target, suffixes in [(out, AUDIO_SUFFIXES), (subtitles, SUBTITLE_SUFFIXES)]:
        if target:
            check_target(target, suffixes)
            _check_writable(target)
    version = narration.save_book(book)
    suffixes_used = {"format": out.suffix.lower(), "subtitles": subtitles.suffix.lower() if subtitles else ""}
    narration.update_state(started_at=time.time(), version=version, delivery=settings, check=check, **suffixes_used)
    return submit(
        project,
        "narrate",
        name=narration.name,
        version=version,
        delivery=settings,
        out=str(out),
        subtitles=str(subtitles) if subtitles else None,
        check=check,
    )


def submit_in_project(
    project: Project, source: Path | str, delivery: Delivery, audio_suffix: str, subtitle_suffix: str, check: bool
) -> int:
    """For the page, which offers the files for download."""
    name = source if isinstance(source, str) else source.name
    out = Narration(project, name).export_folder / f"{Path(name).stem}{audio_suffix}"
    subtitles = out.with_suffix(subtitle_suffix) if subtitle_suffix else None
    return submit_narration(project, source, delivery, project.path(str(out)), subtitles, check)


def _check_writable(target: Path) -> None:
    """Now, since the file is written hours later."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as folder:
            Path(folder, target.name).touch()
    except OSError as error:
        raise InputError(f"Cannot write {target} ({error.strerror}). Choose another place.") from error
