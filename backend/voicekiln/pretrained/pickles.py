"""Reading `torch.save` files without running anything that they ask to be run."""

import pickle
import zipfile
from collections import OrderedDict
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from voicekiln.errors import InputError

# Training scripts leave numpy scalars beside the weights. They hold numbers and nothing else.
_SCALAR = np.float64().__reduce__()[0]
_SAFE_GLOBALS: list[Any] = [
    _SCALAR,
    (_SCALAR, "numpy.core.multiarray.scalar"),  # its name before numpy 2
    np.dtype,
    *(type(np.dtype(kind)) for kind in ("float16", "float32", "float64", "int32", "int64", "bool")),
]


def _path_as_text(*parts: object) -> str:
    return "/".join(map(str, parts))


# Lightning also saves the trainer's settings. Plain data stands in for their classes, which are never imported.
_SAFE_GLOBALS += [
    *(
        (_path_as_text, f"{module}.{kind}Path")
        for module in ("pathlib", "pathlib._local")
        for kind in ("", "Posix", "Windows", "PurePosix", "PureWindows")
    ),
    (SimpleNamespace, "argparse.Namespace"),
    (SimpleNamespace, "jsonargparse._namespace.Namespace"),
    (SimpleNamespace, "pytorch_lightning.callbacks.model_checkpoint.ModelCheckpoint"),
    (OrderedDict, "pytorch_lightning.utilities.parsing.AttributeDict"),
    (OrderedDict, "lightning.fabric.utilities.data.AttributeDict"),
    (OrderedDict, "lightning_fabric.utilities.data.AttributeDict"),
]


def load_pickled(path: Path) -> dict[str, Any]:
    """The dictionary in a .pt, .pth, .th, .ckpt or .bin file. Its tensors are read from the disk only when used."""
    if not path.is_file():
        raise InputError(f"{path} does not exist. Check the path.")
    try:
        with torch.serialization.safe_globals(_SAFE_GLOBALS):
            content = torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{path.name} is not a file of plain weights: it is damaged, or holds code that loading would run. "
            "Download it again from its makers."
        ) from error
    except MemoryError:
        raise
    except Exception as error:  # a torn pickle fails in any number of ways
        raise InputError(f"{path.name} is damaged or incomplete. Download or copy it again.") from error
    if not isinstance(content, dict):
        raise InputError(f"{path.name} holds no named weights. Check that it is the right file.")
    return content


def tensors_in(content: Any) -> dict[str, torch.Tensor]:
    named = content.items() if isinstance(content, dict) else ()
    return {name: value for name, value in named if isinstance(name, str) and isinstance(value, torch.Tensor)}
