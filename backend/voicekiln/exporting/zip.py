"""An export as one zip, for downloading."""

import zipfile
from pathlib import Path

from voicekiln.errors import InputError
from voicekiln.files import replacing
from voicekiln.runs.exports import archive_path, check_export, export_folder
from voicekiln.runs.records import Run
from voicekiln.speaking.voices import NamedVoice


def check_exported(voice: NamedVoice) -> None:
    """A run has one export, which must never be handed over for another checkpoint."""
    if not voice.is_exported:
        raise InputError(
            f"{voice.label} is not the exported version. "
            "Press Use this version, and then Export it in the Use tab, under Other programs."
        )


def exported_files(run: Run) -> dict[str, Path]:
    """By their names within the export. Only what the export wrote, whatever else has been put in its folder."""
    if not run.exports:
        raise InputError(f"{run.id} has no exported voice yet. Choose one of its checkpoints and export it.")
    check_export(run)
    folder, files = export_folder(run), {}
    for listed in map(run.project.path, run.exports):
        if not listed.exists() or not listed.is_relative_to(folder):
            raise InputError(f"The exported {listed.name} is missing. Export a checkpoint again.")
        for file in sorted(listed.rglob("*")) if listed.is_dir() else [listed]:
            if file.is_file() and not file.is_symlink():
                files[file.relative_to(folder).as_posix()] = file
    return files


def pack(run: Run) -> Path:
    """Made when it is first wanted, since it doubles the export's size."""
    files, archive = exported_files(run), archive_path(run)
    if not zipfile.is_zipfile(archive) or archive.stat().st_mtime <= max(
        file.stat().st_mtime for file in files.values()
    ):
        # Stored, not compressed: weights hardly shrink.
        with (
            replacing(archive, durable=False) as partial,
            zipfile.ZipFile(partial, "w", strict_timestamps=False) as zipped,
        ):
            for name, file in files.items():
                zipped.write(file, name)
    return archive
