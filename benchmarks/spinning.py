"""What OpenMP's waiting threads cost: the bulk of a Piper step, under each way of waiting.

    python -m benchmarks.spinning [--base en_US-john-medium] [--steps 10] [--threads 2]

Run it on an idle computer, where the wall time counts, and beside busy programs, where the CPU time does.
"""

import argparse
import multiprocessing
import os
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from unittest.mock import patch

WAYS = {
    "one thread": {"OMP_NUM_THREADS": "1"},
    "OpenMP's default": {},
    "GOMP_SPINCOUNT=10000": {"GOMP_SPINCOUNT": "10000"},
    "GOMP_SPINCOUNT=1000": {"GOMP_SPINCOUNT": "1000"},
    "OMP_WAIT_POLICY=PASSIVE": {"OMP_WAIT_POLICY": "PASSIVE"},
}
BATCH, FRAMES, SEGMENT_FRAMES = 4, 260, 32


def seconds_per_step(base: str, steps: int) -> list[float]:
    """The median CPU and wall time. torch is imported here, since OpenMP reads the environment as it loads."""
    import torch

    from voicekiln.progress import SILENT
    from voicekiln.recipes.piper.base import Base
    from voicekiln.recipes.piper.wavenet import flow_forward

    network = Base.open(base, SILENT).network()
    optimizer = torch.optim.AdamW(network.parameters(), 1e-6, fused=True)
    latent, times = torch.randn(BATCH, network.latent_width, FRAMES), []
    for _ in range(steps + 1):
        cpu, wall = time.process_time(), time.perf_counter()
        flowed = flow_forward(network.flow, latent, torch.ones(BATCH, 1, FRAMES))
        (flowed.square().mean() + network.decode(latent[:, :, :SEGMENT_FRAMES]).square().mean()).backward()
        optimizer.step()
        optimizer.zero_grad()
        times.append((time.process_time() - cpu, time.perf_counter() - wall))
    return [statistics.median(each) for each in zip(*times[1:], strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--base", default="en_US-john-medium")
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--threads", default="2")
    options = parser.parse_args()
    print("| Waiting | CPU s a step | Wall s a step |\n|---|---|---|")
    for name, environment in WAYS.items():
        with (
            patch.dict(os.environ, {"OMP_NUM_THREADS": options.threads} | environment),
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
        ):
            cpu, wall = pool.submit(seconds_per_step, options.base, options.steps).result()
        print(f"| {name} | {cpu:.3f} | {wall:.3f} |", flush=True)


if __name__ == "__main__":
    main()
