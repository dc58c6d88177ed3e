"""Seeded loss curves of every recipe's tiny model, to show that a change leaves the numbers alone.

    python benchmarks/loss_curves.py write before.json
    python benchmarks/loss_curves.py write after.json
    python benchmarks/loss_curves.py compare before.json after.json

Write both files on one computer: another CPU rounds differently. `compare` exits with 1 if they differ.
"""

import argparse
import importlib
import json
import math
import os
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import voicekiln

ROOT = Path(__file__).resolve().parents[1]
SETTINGS = {"steps": 8, "accumulation": 2, "validate_every": 4, "save_every": 8, "sample_every": 0, "device": "cpu"}
CURVES = "SELECT stage, name, step, value FROM metrics WHERE name NOT LIKE 'system/%' OR name LIKE '%gradient_norm%'"

Curves = dict[str, dict[str, float]]  # "recipe/stage/metric" -> step -> value


def measure(recipes: list[str], folder: Path) -> Curves:
    sys.path.insert(0, str(ROOT))
    os.environ.update(OMP_NUM_THREADS="1", HF_HUB_OFFLINE="1")
    os.environ.update(VOICEKILN_CACHE=str(folder / "cache"), VOICEKILN_LOCKS=str(folder / "locks"))
    recordings = importlib.import_module("tests.support.recordings").write_recordings(folder / "recordings")
    curves: Curves = {}
    for recipe in recipes:
        print(f"Training {recipe}", file=sys.stderr)
        (folder / recipe).mkdir()
        settings = importlib.import_module(f"tests.recipes.{recipe}.tiny").make_settings(folder / recipe) | SETTINGS
        spec = {"name": recipe, "data": [recordings], "recipe": recipe, "settings": settings}
        voicekiln.train(spec, projects=folder / "projects")
        with closing(sqlite3.connect(folder / "projects" / recipe / "project.db")) as db:
            for stage, name, step, value in db.execute(CURVES):
                curves.setdefault(f"{recipe}/{stage}/{name}", {})[str(step)] = value
    return curves


def differences(before: Curves, after: Curves, tolerance: float) -> list[str]:
    """A curve that only `after` has is an addition, and no difference."""
    found = []
    for name, old in before.items():
        new = after.get(name)
        if new is None:
            found.append(f"{name}: missing")
        elif old.keys() != new.keys():
            found.append(f"{name}: steps {', '.join(old)} became {', '.join(new)}")
        elif steps := [step for step in old if not math.isclose(old[step], new[step], rel_tol=tolerance)]:
            found.append(f"{name}: from step {steps[0]}, where {old[steps[0]]!r} became {new[steps[0]]!r}")
    return found


def main() -> int:
    recipes = sorted(path.parent.name for path in ROOT.glob("tests/recipes/*/tiny.py"))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    write = commands.add_parser("write")
    write.add_argument("out", type=Path)
    write.add_argument("--recipes", nargs="+", choices=recipes, default=recipes)
    compare = commands.add_parser("compare")
    compare.add_argument("files", type=Path, nargs=2)
    compare.add_argument("--tolerance", type=float, default=0.0, help="relative; default: exactly equal")
    options = parser.parse_args()

    if options.command == "write":
        with tempfile.TemporaryDirectory() as folder:
            options.out.write_text(json.dumps(measure(options.recipes, Path(folder)), indent=1, sort_keys=True))
        return 0
    before, after = (json.loads(file.read_text()) for file in options.files)
    found = differences(before, after, options.tolerance)
    print(*found, f"{len(found)} of {len(before)} curves differ.", sep="\n")
    return 1 if found or not before else 0


if __name__ == "__main__":
    sys.exit(main())
