"""Which Whisper gives the feature loss. It needs no torch."""

from voicekiln import hub
from voicekiln.errors import InputError
from voicekiln.progress import Progress

FEATURE_MODEL = "openai/whisper-base"


def available_feature_model(name: str | None, progress: Progress) -> str | None:
    """A computer that is offline trains without the default one. One that the user has named must be there."""
    if name == FEATURE_MODEL:
        try:
            hub.fetch_model(name, progress)
        except InputError as error:
            progress.note(f"This run has no feature loss, so its voice will be less like yours. {error}", warning=True)
            return None
    return name
