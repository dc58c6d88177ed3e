"""The speech server against the export's stock runtime: `python benchmarks/serving.py NAME [--projects DIR]`.

The two take turns on one paragraph, so that whatever else the computer is doing slows both alike.
"""

import argparse
import asyncio
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import psutil

from voicekiln.audio.encoder import RATE
from voicekiln.library.projects import Library
from voicekiln.progress import SILENT
from voicekiln.serving.service import SpeechService
from voicekiln.text.samples import SAMPLE_SENTENCES

APP = Path(__file__).parents[1] / "app.py"
PARAGRAPH = (
    "When the long winter was over at last, the children walked down to the harbour to see the boats come in. "
    "Their father had been away since October. Nobody had heard a word from him in all that time, and their mother no "
    "longer spoke of it. The water was grey and perfectly still."
)
CLIENTS = 20

Stream = Callable[[str], Iterator[float]]  # the seconds of speech in each piece, as it comes


def stock_runtime(model: Path) -> tuple[str, Stream] | None:
    if (voices := model.with_name("voices.bin")).exists():
        from kokoro_onnx import Kokoro

        kokoro = Kokoro(str(model), str(voices))

        def stream(text: str) -> Iterator[float]:
            with asyncio.Runner() as runner:
                pieces = kokoro.create_stream(text, next(iter(kokoro.voices)))

                async def take() -> tuple | None:
                    return await anext(pieces, None)

                while piece := runner.run(take()):
                    yield len(piece[0]) / piece[1]

        return "kokoro-onnx", stream
    if model.with_suffix(".onnx.json").exists():
        from piper import PiperVoice

        piper = PiperVoice.load(model)
        return "piper-tts", lambda text: (len(c.audio_float_array) / c.sample_rate for c in piper.synthesize(text))
    return None


def timed(stream: Stream, process: psutil.Process) -> tuple[float, float, float, float]:
    """Seconds to the first audio and to the last, of the process's CPU, and of speech."""
    cpu, start = sum(process.cpu_times()[:2]), time.perf_counter()
    pieces = [(time.perf_counter() - start, seconds) for seconds in stream(PARAGRAPH) if seconds]
    return pieces[0][0], pieces[-1][0], sum(process.cpu_times()[:2]) - cpu, sum(seconds for _, seconds in pieces)


def crowd(http: httpx.Client, body: dict[str, str], language: str) -> None:
    """Each client has its own two sentences, and Whisper says whether it got them."""
    from voicekiln.audio.distance import normalize_for_scoring
    from voicekiln.scoring.intelligibility import WerScorer

    spare = SAMPLE_SENTENCES["en"]
    texts = [f"{spare[n % len(spare)]} {spare[(n + 1 + n // len(spare)) % len(spare)]}" for n in range(CLIENTS)]
    with ThreadPoolExecutor(CLIENTS) as pool:
        answers = list(pool.map(lambda text: http.post("audio/speech", json=body | {"input": text}), texts))
    statuses = [answer.status_code for answer in answers]
    served = {text: answer for text, answer in zip(texts, answers, strict=True) if answer.is_success}
    clips = [normalize_for_scoring(np.frombuffer(each.content, "<i2") / 32768, RATE) for each in served.values()]
    rates, _ = WerScorer(language, SILENT, "cpu").error_rates(clips, list(served))
    print(f"{CLIENTS} clients at once: statuses { {status: statuses.count(status) for status in set(statuses)} }")
    print(f"Words misheard in their audio: mean {np.mean(rates):.0%}, worst {max(rates):.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="a project with an English export")
    parser.add_argument("--projects", type=Path, default=Path("projects"))
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    run = SpeechService(Library(options.projects)).find(options.name).run
    body = {"voice": options.name, "response_format": "pcm"}
    command = [sys.executable, APP, "--serve", "--port", "0", "--json", "--projects", options.projects]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            http = httpx.Client(base_url=json.loads(server.stdout.readline())["url"], timeout=None)

            def served(text: str) -> Iterator[float]:
                with http.stream("POST", "audio/speech", json=body | {"input": text}) as answer:
                    yield from (len(chunk) / 2 / RATE for chunk in answer.raise_for_status().iter_bytes())

            rivals = {"voicekiln --serve": (served, psutil.Process(server.pid))}
            if stock := stock_runtime(run.project.path(run.exports[0])):
                rivals[stock[0]] = stock[1], psutil.Process()
            _warm_up, *rounds = [{name: timed(*rivals[name]) for name in rivals} for _ in range(options.rounds + 1)]
            print(f"{run.recipe}; load average {psutil.getloadavg()[0]:.1f}; medians of {options.rounds} warm rounds")
            for name in rivals:
                first, whole, cpu, speech = map(statistics.median, zip(*(each[name] for each in rounds), strict=True))
                print(f"{name}: first audio {first:.2f} s, all {whole:.2f} s ({cpu:.2f} s of CPU), {speech:.1f} s long")
            crowd(http, body, run.language)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
