"""A speech server in this process, and humming voices for it."""

import io
import socket
import threading
from contextlib import contextmanager

import av
import numpy as np

from tests.scoring.making import make_run
from voicekiln.exporting.export import export_voice
from voicekiln.progress import SILENT
from voicekiln.serving.server import SpeechServer
from voicekiln.speaking.voices import trained_voices


def export_humming(project, pitch_hz=120, **run):
    export_voice(trained_voices(make_run(project, [{"pitch_hz": pitch_hz}], **run))[0], SILENT, "cpu")


@contextmanager
def running(library, api_key=None, **more):
    server = SpeechServer(library, "127.0.0.1", 0, 0, api_key, **more)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        yield server
    finally:
        server.stop()
        thread.join()


def answer_to(address, data):
    """All that the server sends for these bytes, until it closes the connection."""
    host, port = address.removeprefix("http://").removesuffix("/v1").split(":")
    with socket.create_connection((host, port), timeout=60) as connection, connection.makefile("rb") as answer:
        connection.sendall(data)
        return answer.read()


def decoded(data):
    """At the humming voice's own rate."""
    resampler = av.AudioResampler("flt", "mono", 16_000)
    with av.open(io.BytesIO(data)) as file:
        frames = [part for frame in [*file.decode(audio=0), None] for part in resampler.resample(frame)]
    return np.concatenate([frame.to_ndarray()[0] for frame in frames])
