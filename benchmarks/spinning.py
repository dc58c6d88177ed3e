"""What OpenMP's waiting threads cost a Piper step, under each way of waiting.

    python -m benchmarks.spinning RECORDINGS [--busy 0 4] [--steps 12]

--busy is how many other programs keep a core busy meanwhile. With none the wall time counts, and else the CPU time.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

from benchmarks.bare_loop import bare_loop, project_of
from voicekiln.jobs.spinning import SPIN_LIMITS, spinning_only_when_idle
from voicekiln.library.projects import Library
from voicekiln.project.project import Project

WAYS = {
    "one thread": {"OMP_NUM_THREADS": "1"},
    "OpenMP's default": {},
    "OMP_WAIT_POLICY=PASSIVE": {"OMP_WAIT_POLICY": "PASSIVE"},
    "a worker's": SPIN_LIMITS,
}


def seconds_per_step(project: Project, steps: int, loads: list[int], as_worker: bool) -> list[str]:
    make, cells = bare_loop(project, {"device": "cpu"}), []
    for busy in loads:
        with ExitStack() as others:
            for _ in range(busy):
                others.callback(subprocess.Popen([sys.executable, "-c", "while True: pass"]).kill)
            if as_worker:
                others.enter_context(spinning_only_when_idle())
            make(range(4))
            began = time.process_time()
            wall = make(range(steps))
            cells.append(f"{(time.process_time() - began) / steps:.3f}, {wall / steps:.3f}")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("--busy", type=int, nargs="+", default=[0, 4])
    parser.add_argument("--steps", type=int, default=12)
    options = parser.parse_args()
    print(f"| CPU s, wall s a step | {' | '.join(f'{busy} busy' for busy in options.busy)} |")
    print(f"{'|---' * (1 + len(options.busy))}|")
    with tempfile.TemporaryDirectory() as folder:
        project = project_of(options.recordings, Library(Path(folder)))
        for name, environment in WAYS.items():
            # In a new process, since OpenMP reads the environment as it loads.
            with (
                patch.dict(os.environ, environment),
                ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
            ):
                cells = pool.submit(
                    seconds_per_step, project, options.steps, options.busy, environment is SPIN_LIMITS
                ).result()
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
