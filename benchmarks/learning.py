"""Show that a from-scratch recipe learns: train its tiny size, and set held-out figures beside simple baselines.

    python benchmarks/learning.py RECIPE VOICE_FOLDER [--learning-rate 0] [--steps N]

VOICE_FOLDER is anything that Voicekiln imports: about 15 minutes of one speaker. A tenth of its sentences are held
out. The last line has the figures, and the exit status is 0 only if they beat the baselines. A pass proves learning,
not a usable voice.
"""

import argparse
import importlib
import json
import pkgutil
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))  # so that it also runs as a script

from benchmarks import learned
from voicekiln.contract.registry import all_recipes, get_recipe
from voicekiln.dataset.import_options import ImportChoices
from voicekiln.dataset.ingest.prepare import prepare
from voicekiln.dataset.split import hold_out
from voicekiln.errors import InputError
from voicekiln.library.projects import Library
from voicekiln.progress import Progress
from voicekiln.runs.plan import Request, plan_run
from voicekiln.runs.records import get_run
from voicekiln.workflows.train import train_run

COMMON = {"size": "tiny", "score": False, "sample_every": 0}


class Notes(Progress):
    def note(self, text, *, warning=False):
        print(text, file=sys.stderr, flush=True)


def imported(library, recordings, recipe):
    name = recordings.resolve().stem
    project = library.open(name) if library.exists(name) else library.create(name)
    prepare(project, [(recordings.resolve(), ImportChoices())], Notes(), transcribe=get_recipe(recipe).needs_text)
    return project


def trained(plan):
    run = plan.record()
    train_run(run.project, Notes(), run.id)
    return get_run(run.project, run.id)


def with_a_tenth_held_out(plan):
    """A run holds out a twentieth, so as much again."""
    train, more = hold_out(plan.snapshot["train"], plan.settings.seed)
    return replace(plan, snapshot={"train": train, "validation": plan.snapshot["validation"] + more})


def main():
    checks = [module.name for module in pkgutil.iter_modules(learned.__path__) if module.name in all_recipes()]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recipe", choices=checks)
    parser.add_argument("voice_folder", type=Path)
    parser.add_argument("--learning-rate", type=float)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--settings", type=json.loads, default={}, help="any others, as a JSON object")
    parser.add_argument("--projects", type=Path, help="keep the project here, and reuse its clips and tokens")
    options = parser.parse_args()
    check = importlib.import_module(f"{learned.__name__}.{options.recipe}")
    given = {name: value for name in ("learning_rate", "steps") if (value := getattr(options, name)) is not None}
    with tempfile.TemporaryDirectory() as temporary:
        try:
            library = Library((options.projects or Path(temporary)).resolve())
            project = imported(library, options.voice_folder, options.recipe)
            plan = plan_run(project, Request(options.recipe, COMMON | check.SETTINGS | options.settings | given))
            figures = list(check.figures(trained(with_a_tenth_held_out(plan))))
        except InputError as error:
            print(error, file=sys.stderr)
            return 2
    passed = bool(figures) and all(figure.passes for figure in figures)
    print(f"That took {time.process_time() / 60:.1f} minutes of processor time.", file=sys.stderr, flush=True)
    print(f"{'PASS' if passed else 'FAIL'} {options.recipe}, held out: {'; '.join(map(str, figures))}")
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
