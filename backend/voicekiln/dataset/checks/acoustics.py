"""The room that a dataset was recorded in, measured from its audio and put into words."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from voicekiln.audio.decode import UnreadableAudio, read_audio
from voicekiln.audio.room import NOISY_BELOW_DB, Room, measure_room, usual_room
from voicekiln.dataset.clip_audio import typical
from voicekiln.dataset.clips import Clip
from voicekiln.project.project import Project

MUFFLED_BELOW_HZ = 6000


def room_of_clips(project: Project, clips: Sequence[Clip]) -> Room | None:
    rooms = []
    for clip in typical(clips):
        try:
            rooms.append(_room_in(project.path(clip.audio)))
        except UnreadableAudio:
            continue  # tokenizing reports it
    return usual_room(rooms)


@lru_cache(maxsize=4096)  # a clip's file never changes, and the page asks again after every edit
def _room_in(path: Path) -> Room | None:
    return measure_room(*read_audio(path))


def faults(room: Room) -> list[str]:
    """Each says what was found, what it does to the voice and how to record better."""
    found = []
    if room.has_noise:
        found.append(
            f"There is {_noise(room)} throughout. It hides the faintest sounds, so the voice will be less clear, and "
            "it may hiss. For a better one, record where it is quiet, with fans off and windows shut."
        )
    if room.has_echo:
        found.append(
            f"The room has {_echo(room)}, which makes a voice rough and distant. For a better one, hold the "
            "microphone a hand's width from your mouth, in a room with curtains or a bed."
        )
    if room.bandwidth_hz < MUFFLED_BELOW_HZ:
        found.append(
            f"The speech has nothing above {room.bandwidth_hz / 1000:.1f} kHz{' but noise' * room.has_noise}, so the "
            "voice will sound muffled. Use a recorder app and the phone's own microphone, not a call or Bluetooth."
        )
    return found


def fault_names(room: Room) -> list[str]:
    present = {_noise(room): room.has_noise, _echo(room): room.has_echo}
    present["a muffled sound"] = room.bandwidth_hz < MUFFLED_BELOW_HZ
    return [name for name, found in present.items() if found]


def described(room: Room) -> str:
    return f"{_noise(room)} ({room.snr_db:.0f} dB under the speech), {_echo(room)}"


def _noise(room: Room) -> str:
    if not room.has_noise:
        return "next to no background noise"
    return "background noise" if room.snr_db < NOISY_BELOW_DB else "faint background noise"


def _echo(room: Room) -> str:
    if not room.has_echo:
        return "no echo to speak of"
    return "a strong echo" if room.has_strong_echo else "an echo"
