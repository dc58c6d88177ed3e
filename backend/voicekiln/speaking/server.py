"""The process that keeps voices loaded: `python -m voicekiln.speaking.server`.

It reads one JSON request a line, answers with lines of progress and a last line with "done" or "error", and ends
when its input closes, so it cannot outlive the page.
"""

import json
import logging
import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any, TextIO

from voicekiln.audio.decode import read_audio
from voicekiln.audio.encode import write_audio
from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.errors import DISK_FULL, InputError, is_disk_full
from voicekiln.files import write_json
from voicekiln.progress import Progress
from voicekiln.project.project import Project
from voicekiln.speaking.loaded import LoadedVoices
from voicekiln.speaking.synthesize import Utterance, convert, say
from voicekiln.speaking.voices import find_size

MOST_VOICES = 4


class Replies(Progress):
    def __init__(self, channel: TextIO) -> None:
        self.channel = channel
        self.warnings: list[str] = []

    def send(self, **message: Any) -> None:
        print(json.dumps(message), file=self.channel, flush=True)

    def show(self, activity: str, done: float = 0, total: float = 0) -> None:
        self.send(progress=[activity, done, total])

    def note(self, text: str, *, warning: bool = False) -> None:
        if warning and text not in self.warnings:
            self.warnings.append(text)


def answer(request: dict[str, Any], loaded: LoadedVoices, progress: Replies) -> None:
    project = Project.at(Path(request["project"]))
    voice = loaded.get(named := find_size(project, request["voice"]), progress)
    if "out" not in request:
        return
    out = project.path(request["out"])
    sounds = {name: read_audio(project.path(path)) for name, path in request["sounds"].items()}
    synthesis = SynthesisOptions(**request["delivery"], prompt=sounds.get("prompt"))
    if named.kind.takes_text:
        progress.warnings.clear()
        speech = say(voice, [Utterance(*each) for each in request["passages"]], synthesis, progress)
        if progress.warnings:  # beside the take, which may be played again without being made again
            write_json(out.with_suffix(".json"), progress.warnings)
        write_audio(out, *speech, durable=False)
    elif named.kind.gives_sound:
        write_audio(out, *convert(voice, sounds["recording"], synthesis, progress), durable=False)
    else:
        write_json(out, asdict(voice.analyse(sounds["recording"])))


def main() -> None:
    replies = Replies(os.fdopen(os.dup(1), "w", encoding="utf-8"))
    os.dup2(2, 1)  # whatever a library prints must not be taken for a reply
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    loaded = LoadedVoices(MOST_VOICES)
    for line in sys.stdin:
        try:
            answer(json.loads(line), loaded, replies)
            replies.send(done=True)
        except BrokenPipeError:  # the page has gone
            return
        except InputError as error:
            replies.send(error=str(error))
        except Exception as error:
            logging.exception("Speaking failed")
            unexpected = f"Speaking failed ({type(error).__name__}). Try another voice; the terminal has the details."
            replies.send(error=DISK_FULL if is_disk_full(error) else unexpected)


if __name__ == "__main__":
    main()
