"""What the codec models' checks share: the best checkpoint with its clips, and baselines made by counting."""

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from voicekiln.contract.registry import get_recipe
from voicekiln.recipes.codec_models.network import PAD
from voicekiln.runs.checkpoints import pick
from voicekiln.runs.contexts import context_of
from voicekiln.training.stage_data import TokenizedSplits

SMALL_CODEC = {"codec": "fitted", "codec_levels": 4, "codec_codes": 128}
SMOOTHINGS = 2.0 ** np.arange(-1, 12)


def material_of(run):
    return TokenizedSplits.tokenized(get_recipe(run.recipe), context_of(run), run.snapshot())


def best_task(run, splits, stage):
    task = splits.recipe.task(splits.context, stage, splits.training)
    task.network.with_weights(pick(run, stage, "lowest_loss").weights)
    return task.eval()


def nats(logits, targets):
    with torch.no_grad():
        return cross_entropy(logits.flatten(0, 1), targets.flatten(), ignore_index=PAD).item()


def counted(splits, pairs):
    """The held-out cross-entropy of the unigram, and of a table of each code given one token.

    `pairs(tokens)` is (those tokens, the codes). The table gets whichever smoothing suits the held-out clips best.
    """
    (given, codes), (held_given, held_codes) = (
        np.concatenate([pairs(example.tokens()) for example in examples], axis=1)
        for examples in (splits.training, splits.validation)
    )
    counts = np.zeros((max(given.max(), held_given.max()) + 1, max(codes.max(), held_codes.max()) + 1))
    np.add.at(counts, (given, codes), 1)
    unigram = (counts.sum(axis=0) + 0.5) / (counts.sum(axis=0) + 0.5).sum()
    tables = ((counts + each * unigram) / (counts.sum(axis=1, keepdims=True) + each) for each in SMOOTHINGS)
    return -np.log(unigram[held_codes]).mean(), min(-np.log(table[held_given, held_codes]).mean() for table in tables)
