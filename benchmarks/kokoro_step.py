"""Kokoro's training step beside the plain one: the same modules and clips, in eager fp32 with every weight trained.

    python -m benchmarks.kokoro_step RECORDINGS [--steps 12] [--precision fp32]

The plain step leaves the text encoders and LSTMs frozen, which favours it.
"""

import argparse
import statistics
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from torch import nn

from benchmarks.memos import Place, write_memo
from voicekiln.contract.registry import get_recipe
from voicekiln.contract.task import ParamGroup, StepInfo
from voicekiln.dataset.import_options import ImportChoices
from voicekiln.dataset.ingest.prepare import prepare
from voicekiln.library.projects import Library
from voicekiln.progress import SILENT
from voicekiln.recipes.kokoro.decoder import SnakeBlock
from voicekiln.recipes.kokoro.graph import HOP, RATE
from voicekiln.recipes.kokoro.layers import Tunable
from voicekiln.runs.plan import Request, plan_run
from voicekiln.training.engine import Engine
from voicekiln.training.stage_data import TokenizedSplits


def make_plain(engine: Engine) -> None:
    for layer in engine.task.modules():
        if isinstance(layer, SnakeBlock):
            layer.fused = False
        elif isinstance(layer, Tunable):
            layer.deltas.clear()
            layer.weight = nn.Parameter(layer.weight.contiguous())
            layer.bias = None if layer.bias is None else nn.Parameter(layer.bias)
    trained = [each for each in engine.task.parameters() if each.requires_grad]
    engine.task.optimizers = lambda: {"model": [ParamGroup(trained)]}
    engine.task.after_update = lambda step_info: None
    engine.optimizers = engine.fresh_optimizers()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("--steps", type=int, default=12)
    parser.add_argument("--precision", default="auto", help="of our step")
    options, recipe = parser.parse_args(), get_recipe("kokoro")
    with tempfile.TemporaryDirectory() as folder:
        project = Library(Path(folder)).create("speed")
        prepare(
            project, [(write_memo(options.recordings, Place(None, None), Path(folder, "in"), 0.5), ImportChoices())]
        )
        plan = plan_run(project, Request("kokoro", {"precision": options.precision}))
        splits = TokenizedSplits.tokenized(recipe, recipe.with_resolved_settings(plan.context()), plan.snapshot)
        settings = splits.context.settings
        in_fp32 = replace(
            splits, context=replace(splits.context, settings=settings.model_copy(update={"precision": "fp32"}))
        )
        engines = {"ours": Engine(splits.stage("main", {}), SILENT), "plain": Engine(in_fp32.stage("main", {}), SILENT)}
        make_plain(engines["plain"])
        seconds: dict[str, list[float]] = {name: [] for name in engines}
        for step in range(options.steps):
            for name, engine in engines.items():  # in turns, so that both meet the same load
                began = time.perf_counter()
                engine.update([step % len(splits.training)], StepInfo(step, 0), 1e-6, 1)
                seconds[name].append(time.perf_counter() - began)
    audio_s = settings.crops * settings.crop_frames * HOP / RATE
    speeds = {name: audio_s / statistics.median(times[2:]) for name, times in seconds.items()}
    print(*(f"{name}: {speed:.2f} s of audio a second." for name, speed in speeds.items()))
    print(f"{speeds['ours'] / speeds['plain']:.1f} times as fast.")


if __name__ == "__main__":
    main()
