"""Put the scores to the test: `python benchmarks/checkpoint_order.py PROJECT_FOLDER OUT_FOLDER`.

It copies the project to OUT_FOLDER, and scores its newest run's base, first checkpoint and last checkpoint, with a
later one whose weights are spoilt by noise but whose checksum is right. It fails if that one is recommended. The other
three are exported to base/, early/ and final/, for an independent judge to put in order.
"""

import argparse
import shutil
import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from voicekiln.contract.registry import get_recipe
from voicekiln.files import discard, write_json
from voicekiln.progress import SILENT
from voicekiln.project.project import Project
from voicekiln.runs.checkpoints import STATE, WEIGHTS, Checkpoint, checkpoint_at, checksum, list_checkpoints, weights_of
from voicekiln.runs.contexts import context_of
from voicekiln.runs.records import Run, list_runs, recommended_name
from voicekiln.scoring.evaluate import score_run
from voicekiln.scoring.tables import method_note, score_rows


def add_damaged(run: Run, after: Checkpoint, noise: float) -> Checkpoint:
    damaged, rngs = checkpoint_at(run, after.stage, after.step + 1), np.random.default_rng(0)
    damaged.folder.mkdir()
    tensors = load_file(after.weights)
    noisy = {name: np.asarray(t + rngs.normal(0, noise * t.std(), t.shape), t.dtype) for name, t in tensors.items()}
    save_file(noisy, damaged.weights)
    write_json(damaged.folder / STATE, after.state() | {"checksums": {WEIGHTS: checksum(damaged.weights)}})
    return damaged


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--noise", type=float, default=0.3, help="times each tensor's own deviation")
    arguments = parser.parse_args()
    run = list_runs(Project.at(shutil.copytree(arguments.project, arguments.out / arguments.project.name)))[0]
    early, *between, final = list_checkpoints(run)
    for checkpoint in between:
        discard(checkpoint.folder)
    for name, weights in [("base", {}), ("early", weights_of(run, early)), ("final", weights_of(run, final))]:
        (folder := arguments.out / name).mkdir()
        print(get_recipe(run.recipe).export(context_of(run), weights, folder)[0])
    damaged = add_damaged(run, final, arguments.noise)
    run = score_run(run, SILENT, "cpu", budget_s=float("inf"))
    print(*(" | ".join(row) for row in score_rows(run)), sep="\n")
    print(method_note(run), run.scores.get("recommended"), *run.scores["warnings"], sep="\n")
    if recommended_name(run) in (None, damaged.name):
        sys.exit(f"FAILED: no sound checkpoint was recommended. The damaged one is {damaged.name}.")


if __name__ == "__main__":
    main()
