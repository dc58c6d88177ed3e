"""What a user can say about their data when the automatic reading is not the right one."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

DEFAULT_WHISPER = "base"  # for English, and for telling the language
MULTILINGUAL_WHISPER = "small"  # for every other language, where base gets about twice as many words wrong
WHISPER_BYTES = {
    "tiny": 151e6,
    "base": 290e6,
    "small": 967e6,
    "medium": 3.06e9,
    "large-v3-turbo": 1.62e9,
    "large-v3": 3.09e9,
}
WHISPER_SIZES = tuple(WHISPER_BYTES)
Column = Literal["audio", "text", "speaker", "description", "split", "start", "end", "duration", "skip"]
TextChoice = Literal["transcribe", "matching", "keep"]
_SEPARATOR_NAMES = {"pipe": "|", "tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";"}


class ImportChoices(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    separator: str | None = Field(None, description='What stands between columns, such as "|", ",", ";" or "tab".')
    columns: list[Column] | None = Field(
        None, description='What each column holds, from the left, such as ["audio", "skip", "text"].'
    )
    encoding: str | None = Field(None, description='The encoding of text files that are not Unicode, such as "cp1251".')
    speaker: str | None = Field(None, description="Take only this speaker from data that names several.")
    whisper: str | None = Field(
        None,
        description=f"The model that transcribes clips without text: {', '.join(WHISPER_SIZES)}, a hub name or a "
        f'folder. The default is "{DEFAULT_WHISPER}" for English, and "{MULTILINGUAL_WHISPER}" for other languages.',
    )
    spoken_language: str | None = Field(
        None, description='The language that Whisper writes, or "auto" to detect it. The default is the project\'s.'
    )

    @field_validator("separator")
    @classmethod
    def _one_character(cls, given: str | None) -> str | None:
        separator = given and _SEPARATOR_NAMES.get(given.lower(), given)
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise ValueError('give one character, such as "|", or "tab"')
        return separator

    @field_validator("columns")
    @classmethod
    def _each_once(cls, columns: list[Column] | None) -> list[Column] | None:
        named = [column for column in columns or [] if column != "skip"]
        if columns is not None and ("audio" not in named or len(named) != len(set(named))):
            raise ValueError('name one "audio" column, and nothing but "skip" more than once')
        return columns

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except (LookupError, ValueError):
            raise ValueError('this is not the name of a text encoding; try "cp1252"') from None
        return encoding


class CheckChoices(BaseModel):
    """Answers to the questions that the checks before training may ask."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    voice: str | None = Field(None, description='The one to keep, by its number or its speaker\'s name, or "all".')
    texts: TextChoice | None = Field(
        None, description='Wrong texts are written by Whisper ("transcribe"), left out ("matching") or used ("keep").'
    )
    language: Literal["keep"] | None = Field(
        None, description="Train in the project's language though the speech seems to be in another."
    )
