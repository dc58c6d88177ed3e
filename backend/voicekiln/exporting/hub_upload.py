"""Uploading an export to the Hugging Face Hub.

This is no job, because a job's arguments are saved: the token lives only in this call's memory.
"""

import re

from voicekiln.errors import InputError
from voicekiln.exporting.card import permission, refresh_card
from voicekiln.exporting.zip import exported_files
from voicekiln.runs.records import Run

TOKEN_ADVICE = "Make one with write access at huggingface.co/settings/tokens."


def upload_export(run: Run, repository: str, token: str, *, private: bool = True, endpoint: str | None = None) -> str:
    """Returns the repository's address. The token is never taken from the computer's own login."""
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
