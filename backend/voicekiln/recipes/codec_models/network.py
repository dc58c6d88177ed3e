"""What the codec models' networks share: how codes go in and come out, and how weights are tied to a tokenizer."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, embedding_bag
from torch.utils.checkpoint import checkpoint

from voicekiln.errors import InputError
from voicekiln.recipes.codec_models.settings import CodecSettings
from voicekiln.recipes.codec_models.tokenizer_bundle import TokenizerBundle

ABSENT = -1  # in place of a code that is not shown, or of a target that is not scored
OTHER_TOKENS = (
    "These weights were trained on another tokenizer's tokens, and this one's would mean nothing to them. "
    "Use the tokenizer that came with them, or train from scratch."
)


class CodeTable(nn.Module):
    """Embeddings for each level's codes and one more, `special`, which is STOP or MASK."""

    def __init__(self, codebooks: np.ndarray, width: int) -> None:
        super().__init__()
        self.levels, self.special = codebooks.shape[:2]
        self.weight = nn.Parameter(_embeddings(torch.tensor(codebooks), width))

    def forward(self, codes: Tensor) -> Tensor:
        """(batch, time, levels) to the sum of the levels' embeddings."""
        rows = codes.clamp(min=0) + torch.arange(self.levels, device=codes.device) * (self.special + 1)
        shown = (codes != ABSENT).flatten(0, 1).to(self.weight.dtype)
        sums = embedding_bag(rows.flatten(0, 1), self.weight.flatten(0, 1), mode="sum", per_sample_weights=shown)
        return sums.unflatten(0, codes.shape[:2])


class Heads(nn.Module):
    """One for each level. It scores the table's own embeddings, so what is learned of a code helps its neighbours."""

    def __init__(self, table: CodeTable, levels: int) -> None:
        super().__init__()
        width = table.weight.shape[2]
        self.projections = nn.Parameter(0.02 * torch.randn(levels, width, width))
        self.biases = nn.Parameter(torch.zeros(levels, table.special + 1))

    def forward(self, hidden: Tensor, table: CodeTable, levels: Tensor) -> Tensor:
        """Logits for one level of each sequence."""
        projected = hidden @ self.projections.index_select(0, levels) * (8 / hidden.shape[2])  # alike at any width
        return projected @ table.weight.index_select(0, levels).mT + self.biases.index_select(0, levels)[:, None]


class CodecNetwork(nn.Module):
    tokenizer: Tensor

    def __init__(self, settings: CodecSettings, bundle: TokenizerBundle) -> None:
        super().__init__()
        self.recomputes = settings.gradient_checkpointing
        self.register_buffer("tokenizer", torch.tensor(bundle.digest_bytes))

    def through(self, block: nn.Module, *inputs: Any, **options: Any) -> Tensor:
        if self.recomputes and self.training:
            return checkpoint(block, *inputs, use_reentrant=False, **options)
        return block(*inputs, **options)

    def check_tokens(self, mark: np.ndarray) -> None:
        if not np.array_equal(self.tokenizer.cpu().numpy(), mark):
            raise InputError(OTHER_TOKENS)

    def loaded(self, weights: Path | None) -> Self:
        if weights:
            mark = self.tokenizer.cpu().numpy().copy()
            try:
                self.load_state_dict(load_file(weights))
            except (OSError, SafetensorError, RuntimeError) as error:
                raise InputError(f"{weights} is damaged, or of another model. Restore it from a copy.") from error
            self.check_tokens(mark)
        return self

    def tensor(self, array: np.ndarray) -> Tensor:
        """A batch of one, on this network's device."""
        return torch.tensor(array, device=self.tokenizer.device)[None]


Network = TypeVar("Network", bound=CodecNetwork)


def for_speaking(build: Callable[[], Network], weights: Path | None, device: str) -> Network:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)  # an untrained model is the same one every time
        return build().loaded(weights).to(device).eval()


def padded(rows: Sequence[np.ndarray], filler: float = ABSENT) -> Tensor:
    tensors = [torch.tensor(row, dtype=torch.float32 if row.dtype.kind == "f" else torch.long) for row in rows]
    return nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_value=filler)


def scored(logits: Tensor, targets: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
    """The mean cross-entropy over the targets that are present, and how often they were among the best guesses."""
    logits, targets = logits.flatten(0, 1).float(), targets.flatten()
    present = targets != ABSENT
    ranks = (logits > logits.gather(1, targets.clamp(min=0)[:, None])).sum(dim=1)
    shares = {"accuracy": ranks == 0, "top_10_accuracy": ranks < 10}
    accuracies = {name: (hits & present).sum() / present.sum() for name, hits in shares.items()}
    return cross_entropy(logits, targets, ignore_index=ABSENT), accuracies


def drawn(logits: Tensor, temperature: float, draw: np.random.Generator) -> np.ndarray:
    """A choice along the last axis; at temperature 0, the likeliest."""
    scores = logits.float().cpu().numpy()
    if np.isnan(scores).any():
        raise InputError("This voice's weights are damaged. Choose another checkpoint.")
    return (scores + temperature * draw.gumbel(size=scores.shape)).argmax(axis=-1)


def _embeddings(codebooks: Tensor, width: int) -> Tensor:
    """Random Fourier features of what the codes stand for: codes that sound alike start alike.

    Minutes of audio hold too few examples of each code for a model to find that out.
    """
    centred = codebooks - codebooks.mean(dim=1, keepdim=True)
    norms = centred.square().sum(dim=2).mean(dim=1).sqrt().clamp(min=1e-6)[:, None, None]
    angles = 1.5 * centred / norms @ torch.randn(len(codebooks), codebooks.shape[2], width)
    features = (angles + 2 * torch.pi * torch.rand(len(codebooks), 1, width)).sin() * 2**0.5
    return torch.cat([features, torch.randn_like(features[:, :1])], dim=1) * (norms / norms[0]).clamp(0.1, 1).sqrt()
