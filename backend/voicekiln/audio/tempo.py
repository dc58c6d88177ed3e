"""Making speech faster or slower at the same pitch."""

import math

import numpy as np

from voicekiln.audio.types import Audio


def change_tempo(audio: Audio, speed: float) -> Audio:
    import av

    graph = av.filter.Graph()
    source = graph.add_abuffer(sample_rate=audio.rate, format="flt", layout="mono")
    halves = [graph.add("atempo", str(math.sqrt(speed))) for _ in range(2)]  # one alone goes no lower than 0.5
    graph.link_nodes(source, *halves, graph.add("abuffersink")).configure()
    # The filter drops the end of what it is given.
    padded = np.pad(audio.samples, (0, audio.rate // 2)).astype(np.float32)
    frame = av.AudioFrame.from_ndarray(padded[None], format="flt", layout="mono")
    frame.sample_rate = audio.rate
    graph.push(frame)
    graph.push(None)
    blocks = []
    try:
        while True:
            blocks.append(graph.pull().to_ndarray()[0])
    except av.EOFError:
        return Audio(np.concatenate(blocks)[: round(len(audio.samples) / speed)], audio.rate)
