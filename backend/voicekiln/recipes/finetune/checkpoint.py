"""Reading the exported part of a checkpoint, without torch."""

from pathlib import Path

import numpy as np
from safetensors import safe_open


def read_prefixed(weights: Path, prefix: str) -> dict[str, np.ndarray]:
    """The tensors whose names begin with `prefix`, by the rest of their names."""
    with safe_open(weights, "np") as file:
        names = [name for name in list(file.keys()) if name.startswith(prefix)]
        return {name.removeprefix(prefix): file.get_tensor(name) for name in names}
