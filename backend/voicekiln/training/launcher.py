"""Whether torchrun or `accelerate launch` started this process, told without importing torch."""

import os


def launched_rank() -> int | None:
    named = all(name in os.environ for name in ("RANK", "LOCAL_RANK", "WORLD_SIZE", "MASTER_ADDR"))
    return int(os.environ["RANK"]) if named else None


def under_launcher() -> bool:
    """`accelerate launch` with a single process names no rank."""
    return launched_rank() is not None or "ACCELERATE_DYNAMO_BACKEND" in os.environ
