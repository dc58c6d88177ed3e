"""What the user should know about how recordings were read."""

from collections.abc import Iterable

from voicekiln.audio.decode import sound_tracks
from voicekiln.audio.wav_header import wav_lengths
from voicekiln.dataset.files import File

_MOST_NOTES = 10
_ONE_TRACK = (".wav", ".flac", ".mp3")


def recording_notes(recordings: Iterable[File]) -> list[str]:
    notes = [f"{file.name} {note}." for file in recordings if file.path.is_file() and (note := _note(file))]
    more = [f"{len(notes) - _MOST_NOTES:,} more recordings have notes like these."] if len(notes) > _MOST_NOTES else []
    return notes[:_MOST_NOTES] + more


def _note(file: File) -> str | None:
    if lengths := wav_lengths(file.path):
        disagreement = f"holds {lengths.actual_s:.2f} s, but its header says {lengths.stated_s:.2f} s"
        if lengths.is_cut_short:
            return f"{disagreement}: its end is lost, so Whisper finds which words are left"
        return f"{disagreement}: all of it is used" if lengths.is_understated else None
    if file.suffix not in _ONE_TRACK and (tracks := sound_tracks(file.path)) and tracks.total > 1:
        return f"has {tracks.total} sound tracks: track {tracks.chosen + 1}, which a player would take, is used"
    return None
