"""Reading the tensors of a checkpoint or an export."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from voicekiln.errors import InputError


def read_weights(path: Path) -> dict[str, Tensor]:
    try:
        return load_file(path)
    except (OSError, SafetensorError) as error:
        raise _unusable(path) from error


def load_weights(module: nn.Module, path: Path, prefix: str = "", *, strict: bool = True) -> None:
    """`prefix` is the module's name in its task."""
    try:
        module.load_state_dict({name.removeprefix(prefix): each for name, each in read_weights(path).items()}, strict)
    except RuntimeError as error:
        raise _unusable(path) from error


def _unusable(path: Path) -> InputError:
    return InputError(f"{path} is damaged, missing or of another model. Restore it, or choose another checkpoint.")
