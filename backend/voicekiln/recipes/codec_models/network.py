"""What the codec models' networks share: code embeddings, output heads, the loss and the tokenizer check."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, embedding_bag
from torch.utils.checkpoint import checkpoint

from voicekiln.errors import InputError
from voicekiln.recipes.codec_models.settings import CodecSettings
from voicekiln.recipes.codec_models.tokenizer_bundle import TokenizerBundle
from voicekiln.recipes.weights import load_weights

PAD = -1  # a code that is left out of the input, or a target that the loss ignores
TOKENIZER_MISMATCH = (
    "These weights were trained on another tokenizer's tokens, and this one's would mean nothing to them. "
    "Use the tokenizer that came with them, or train from scratch."
)


class CodeEmbedding(nn.Module):
    """Embeddings for each level's codes and one more, `special_token`, which is STOP or MASK."""

    def __init__(self, codebooks: np.ndarray, width: int) -> None:
        super().__init__()
        self.levels, self.special_token = codebooks.shape[:2]
        self.weight = nn.Parameter(_initial_embeddings(torch.tensor(codebooks), width))

    def forward(self, codes: Tensor) -> Tensor:
        """(batch, time, levels) to the sum of the levels' embeddings."""
        rows = codes.clamp(min=0) + torch.arange(self.levels, device=codes.device) * (self.special_token + 1)
        present = (codes != PAD).flatten(0, 1).to(self.weight.dtype)
        sums = embedding_bag(rows.flatten(0, 1), self.weight.flatten(0, 1), mode="sum", per_sample_weights=present)
        return sums.unflatten(0, codes.shape[:2])


class TiedHeads(nn.Module):
    """An output head for each RVQ level, tied to the input embeddings so that similar codes share updates."""

    def __init__(self, table: CodeEmbedding, levels: int) -> None:
        super().__init__()
        width = table.weight.shape[2]
        self.projections = nn.Parameter(0.02 * torch.randn(levels, width, width))
        self.biases = nn.Parameter(torch.zeros(levels, table.special_token + 1))

    def forward(self, hidden: Tensor, table: CodeEmbedding, levels: Tensor) -> Tensor:
        """Logits for one level of each sequence."""
        projected = hidden @ self.projections.index_select(0, levels) * (8 / hidden.shape[2])  # width-invariant scale
        return projected @ table.weight.index_select(0, levels).mT + self.biases.index_select(0, levels)[:, None]


class CodecNetwork(nn.Module):
    tokenizer: Tensor

    def __init__(self, settings: CodecSettings, bundle: TokenizerBundle) -> None:
        super().__init__()
        self.gradient_checkpointing = settings.gradient_checkpointing
        self.register_buffer("tokenizer", torch.tensor(bundle.digest_bytes))

    def run_block(self, block: nn.Module, *inputs: Any, **options: Any) -> Tensor:
        if self.gradient_checkpointing and self.training:
            return checkpoint(block, *inputs, use_reentrant=False, **options)
        return block(*inputs, **options)

    def check_tokenizer(self, digest: np.ndarray) -> None:
        if not np.array_equal(self.tokenizer.cpu().numpy(), digest):
            raise InputError(TOKENIZER_MISMATCH)

    def with_weights(self, weights: Path | None) -> Self:
        if weights:
            digest = self.tokenizer.cpu().numpy().copy()
            load_weights(self, weights)
            self.check_tokenizer(digest)
        return self

    def tensor(self, array: np.ndarray) -> Tensor:
        """A batch of one, on this network's device."""
        return torch.tensor(array, device=self.tokenizer.device)[None]


Network = TypeVar("Network", bound=CodecNetwork)


def for_inference(build: Callable[[], Network], weights: Path | None, device: str) -> Network:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)  # an untrained model is the same one every time
        return build().with_weights(weights).to(device).eval()


def pad_batch(rows: Sequence[np.ndarray], value: float = PAD) -> Tensor:
    tensors = [torch.tensor(row, dtype=torch.float32 if row.dtype.kind == "f" else torch.long) for row in rows]
    return nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_value=value)


def loss_and_accuracy(logits: Tensor, targets: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
    """The mean cross-entropy over the targets that are not padding, with top-1 and top-10 accuracy."""
    logits, targets = logits.flatten(0, 1).float(), targets.flatten()
    present = targets != PAD
    ranks = (logits > logits.gather(1, targets.clamp(min=0)[:, None])).sum(dim=1)
    shares = {"accuracy": ranks == 0, "top_10_accuracy": ranks < 10}
    accuracies = {name: (hits & present).sum() / present.sum() for name, hits in shares.items()}
    return cross_entropy(logits, targets, ignore_index=PAD), accuracies


def sample_logits(logits: Tensor, temperature: float, rng: np.random.Generator) -> np.ndarray:
    """Gumbel-max sampling along the last axis; greedy at temperature 0."""
    scores = logits.float().cpu().numpy()
    if np.isnan(scores).any():
        raise InputError("This voice's weights are damaged. Choose another checkpoint.")
    return (scores + temperature * rng.gumbel(size=scores.shape)).argmax(axis=-1)


def _initial_embeddings(codebooks: Tensor, width: int) -> Tensor:
    """Random Fourier features of the codebook vectors, so that similar codes start with similar embeddings.

    Minutes of audio hold too few examples of each code for a model to find that out.
    """
    centred = codebooks - codebooks.mean(dim=1, keepdim=True)
    norms = centred.square().sum(dim=2).mean(dim=1).sqrt().clamp(min=1e-6)[:, None, None]
    angles = 1.5 * centred / norms @ torch.randn(len(codebooks), codebooks.shape[2], width)
    features = (angles + 2 * torch.pi * torch.rand(len(codebooks), 1, width)).sin() * 2**0.5
    return torch.cat([features, torch.randn_like(features[:, :1])], dim=1) * (norms / norms[0]).clamp(0.1, 1).sqrt()
