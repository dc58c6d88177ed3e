"""The contrastive task: masks and distractors, the forward pass, and the losses.

This follows `Wav2Vec2ForPreTraining.forward` and gives its loss for a single clip. It differs so that no clip depends
on the others in its batch: each has its own Gumbel noise and diversity loss, and padding is masked.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot, pad
from torch.nn.utils.rnn import pad_sequence

from voicekiln.contract.task import Batch
from voicekiln.recipes.layers import sequence_mask

MIN_SPANS = 2
COLLAPSED_BELOW = 2.5  # codebook perplexity of each group
COLLAPSED = (
    "The codebook has collapsed: nearly every sound gets the same code, so the contrastive loss falls although nothing "
    "is learned. Start again with a lower learning_rate or a higher diversity_weight."
)


@dataclass(frozen=True)
class ForwardOutput:
    contexts: Tensor  # (batch, frames, width), of unit length like the targets
    targets: Tensor
    codes: Tensor  # (batch, frames, groups): those that the targets are made of
    logits: Tensor  # (batch, frames, groups, codes)


def standardised(samples: np.ndarray) -> Tensor:
    return torch.from_numpy((samples - samples.mean()) / np.sqrt(samples.var() + 1e-7)).float()


def make_batch(
    model: Any, sounds: Sequence[np.ndarray], rngs: Sequence[np.random.Generator], multiple: int = 1
) -> Batch:
    config, rows = model.config, []
    for samples, rng in zip(sounds, rngs, strict=True):
        frames = int(model._get_feat_extract_output_lengths(len(samples)))
        hidden = sample_mask(frames, config.mask_time_prob, config.mask_time_length, rng)
        row = {"masked": hidden, "distractors": sample_distractors(hidden, config.num_negatives, rng)}
        if model.training:
            shape = frames, config.num_codevector_groups, config.num_codevectors_per_group
            row["gumbel"] = rng.gumbel(size=shape).astype(np.float32)
        rows.append(row)
    frame_counts = [len(row["masked"]) for row in rows]
    batch = {"lengths": torch.tensor([len(samples) for samples in sounds]), "frames": torch.tensor(frame_counts)}
    for name in rows[0]:
        stacked = pad_sequence([torch.from_numpy(row[name]) for row in rows], batch_first=True)
        batch[name] = pad(stacked, (0, 0) * (stacked.ndim - 2) + (0, -max(frame_counts) % multiple))
    return batch | {"samples": pad_sequence([standardised(samples) for samples in sounds], batch_first=True)}


def sample_mask(frames: int, rate: float, span: int, rng: np.random.Generator) -> np.ndarray:
    span = min(span, frames // MIN_SPANS)
    places = frames - span + 1
    spans = min(places, max(MIN_SPANS, int(rate * frames / span + rng.random())))
    masked = np.zeros(frames, bool)
    masked[rng.choice(places, spans, replace=False)[:, None] + np.arange(span)] = True
    return masked


def sample_distractors(masked: np.ndarray, number: int, rng: np.random.Generator) -> np.ndarray:
    """For each masked frame, other masked frames of its clip."""
    places, found = np.flatnonzero(masked), np.zeros((len(masked), number), np.int64)
    shifts = rng.integers(1, len(places), (len(places), number))
    found[places] = places[(np.arange(len(places))[:, None] + shifts) % len(places)]
    return found


def forward(model: Any, batch: Batch, temperature: float = 1.0, *, freeze_encoder: bool = False) -> ForwardOutput:
    encoder, quantizer, masked = model.wav2vec2, model.quantizer, batch["masked"]
    hidden, features = encoder.feature_projection(_encode_features(model, batch))
    hidden = torch.where(masked[..., None], encoder.masked_spec_embed.to(hidden.dtype), hidden)
    attention_mask = sequence_mask(batch["frames"], masked.shape[1])
    hidden = encoder.encoder(hidden, attention_mask=None if attention_mask.all() else attention_mask).last_hidden_state
    if freeze_encoder:  # still in the graph, so that the memory and time measured at the start hold for later
        hidden, features = (each.detach() + 0 * each for each in (hidden, features))

    logits = quantizer.weight_proj(features).float().unflatten(-1, (quantizer.num_groups, -1))
    probabilities = ((logits + batch.get("gumbel", 0)) / temperature).softmax(-1)
    codes = probabilities.argmax(-1)
    chosen = one_hot(codes, quantizer.num_vars) + (probabilities - probabilities.detach())
    vectors = torch.einsum("btgv,gvd->btgd", chosen, quantizer.codevectors[0].unflatten(0, logits.shape[2:]))
    contexts, targets = model.project_hid(hidden), model.project_q(vectors.flatten(2))
    return ForwardOutput(normalize(contexts.float(), dim=-1), normalize(targets.float(), dim=-1), codes, logits)


def losses_and_metrics(
    config: Any, batch: Batch, output: ForwardOutput, *, training: bool = False
) -> dict[str, Tensor]:
    """Means over the masked frames.

    A distractor with the target's own code is a false negative, which `contrastive_loss` omits, as the paper does.
    A collapsed codebook then scores a perfect 0. So `loss` and `accuracy` count it as a tie, and collapse as chance.
    """
    masked, distractors = batch["masked"], batch["distractors"]
    with torch.autocast(masked.device.type, enabled=False):
        cosines = output.contexts @ output.targets.mT
    positives = cosines.diagonal(dim1=1, dim2=2)[masked]
    logits = (
        torch.cat([positives[:, None], cosines.gather(2, distractors)[masked]], 1)
        / config.contrastive_logits_temperature
    )
    same_code = (output.codes[:, :, None] == output.codes[:, None]).all(-1).gather(2, distractors)[masked]
    distinct_logits = logits.masked_fill(pad(same_code, (1, 0)), -torch.inf)

    hard_codes = one_hot(output.logits.argmax(-1), output.logits.shape[-1]).float()
    perplexity = _perplexity(hard_codes, masked)
    soft_perplexity = _perplexity(output.logits.softmax(-1), masked) if training else perplexity
    diversity = 1 - soft_perplexity / output.logits.shape[2:].numel()
    return {
        "loss": -logits.log_softmax(1)[:, 0].mean() + config.diversity_loss_weight * diversity,
        "contrastive_loss": -distinct_logits.log_softmax(1)[:, 0].mean(),
        "diversity_loss": diversity,
        "perplexity": perplexity,
        "accuracy": ((distinct_logits.argmax(1) == 0) / (1 + same_code.sum(1))).mean(),
        "cosine_similarity": positives.mean(),
    }


def collapse_warning(config: Any, perplexity: float) -> str | None:
    return COLLAPSED if perplexity < COLLAPSED_BELOW * config.num_codevector_groups else None


def _encode_features(model: Any, batch: Batch) -> Tensor:
    feature_encoder, lengths = model.wav2vec2.feature_extractor, batch["lengths"].tolist()
    if model.config.feat_extract_norm == "layer" or len(set(lengths)) == 1:
        frames = feature_encoder(batch["samples"]).mT
    else:  # group norm's statistics would include the padding
        rows = [
            feature_encoder(samples[None, :length])[0].T
            for samples, length in zip(batch["samples"], lengths, strict=True)
        ]
        frames = pad_sequence(rows, batch_first=True)
    return pad(frames, (0, 0, 0, batch["masked"].shape[1] - frames.shape[1]))


def _perplexity(probabilities: Tensor, masked: Tensor) -> Tensor:
    """Each clip's codebook perplexity, summed over the groups and weighted by its masked frames."""
    counts = masked.sum(1)
    shares = (probabilities * masked[..., None, None]).sum(1) / counts[:, None, None]
    return ((-shares * (shares + 1e-9).log()).sum(-1).exp().sum(-1) * counts).sum() / counts.sum()
