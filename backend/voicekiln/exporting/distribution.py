"""Handing an export over: as a zip to download, or as a repository on the Hugging Face Hub."""

import re
import zipfile
from pathlib import Path

from voicekiln.errors import InputError
from voicekiln.exporting.card import permission, refresh_card
from voicekiln.files import replacing
from voicekiln.runs.exports import archive_path, check_export, export_folder
from voicekiln.runs.records import Run
from voicekiln.speaking.voices import NamedVoice

TOKEN_ADVICE = "Make one with write access at huggingface.co/settings/tokens."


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


def upload_export(run: Run, repository: str, token: str, *, private: bool = True, endpoint: str | None = None) -> str:
    """Returns the repository's address. The token is never taken from the computer's own login.

    This is no job, because a job's arguments are saved: the token lives only in this call's memory.
    """
    from huggingface_hub import CommitOperationAdd, HfApi
    from huggingface_hub.errors import HfHubHTTPError

    repository, token = repository.strip(), token.strip()
    if not re.fullmatch(r"[!-~]{1,500}", token):
        raise InputError(f"Paste a Hugging Face token, with nothing else. {TOKEN_ADVICE}")
    if token in repository or not re.fullmatch(r"(\w[\w.-]{0,95}/)?\w[\w.-]{0,95}", repository, re.ASCII):
        raise InputError(
            'Name the repository with letters, digits and hyphens, as in "my-voice" or "my-team/my-voice".'
        )
    if not permission(run.project):
        raise InputError("Confirm that you have the speaker's permission before you upload their voice.")
    refresh_card(run)
    files, hub = exported_files(run), HfApi(endpoint=endpoint, token=token)
    try:
        address = hub.create_repo(repository, private=private, exist_ok=True)
        existing = hub.model_info(address.repo_id)
        if private and not existing.private:
            raise InputError(f"{address.repo_id} already exists and is public. Choose another name to keep it private.")
        if {file.rfilename for file in existing.siblings or []} - {".gitattributes", *files}:
            raise InputError(f"{address.repo_id} already holds something else. Choose another name.")
        additions = [CommitOperationAdd(name, file) for name, file in files.items()]
        hub.create_commit(address.repo_id, additions, commit_message="Add a model made with Voicekiln")
    except InputError:
        raise
    except Exception as error:  # dropped whole, since it holds the request and so the token
        status = error.response.status_code if isinstance(error, HfHubHTTPError) else None
        if status in (401, 403):
            raise InputError(f"Hugging Face refused the token for {repository}. {TOKEN_ADVICE}") from None
        cause = f"status {status}" if status else type(error).__name__
        raise InputError(f"The upload failed ({cause}). Check the name and your connection, and try again.") from None
    return str(address)
