"""VALL-E's teacher-forced cross-entropies, in nats, beside what counting pairs of codes achieves."""

import numpy as np
import torch

from benchmarks.learned import Figure
from benchmarks.learned.counting import SMALL_CODEC, best_task, counted, material_of, nats
from voicekiln.recipes.valle.network import collate_rows, row

SETTINGS = SMALL_CODEC | {"steps": 400, "prompt_seconds": 1}


def figures(run):
    splits = material_of(run)
    ar, nar = (best_task(run, splits, stage) for stage in ("ar", "nar"))
    stop, held_out = ar.network.table.special_token, [example.tokens() for example in splits.validation]
    prompts = [ar.prompt_for(example, np.random.default_rng(n)) for n, example in enumerate(splits.validation)]

    @torch.no_grad()
    def predicted(task, level, texts=held_out, codes=lambda codes: codes):
        parts = zip(texts, prompts, held_out, strict=True)
        batch = collate_rows(
            [row(said["text"], prompt, codes(own["codes"]), level, stop) for said, prompt, own in parts]
        )
        return task.network(batch), batch["targets"]

    first, second = nats(*predicted(ar, 0)), nats(*predicted(nar, 1))
    _, bigram = counted(splits, lambda clip: [np.r_[stop, clip["codes"][:, 0]], np.r_[clip["codes"][:, 0], stop]])
    unigram, table = counted(splits, lambda clip: clip["codes"].T[:2])
    yield Figure("AR", first, "bigram", bigram)
    yield Figure("NAR level 2", second, "unigram", unigram, margin=0.15)
    yield Figure("NAR level 2", second, "table given level 1", table)

    # A model that saw the code it is to predict would pass the first figure too.
    logits, targets = predicted(ar, 0)
    changed, _ = predicted(ar, 0, codes=lambda codes: np.vstack([codes[:-1], (codes[-1:] + 1) % stop]))
    earlier = (targets >= 0) & (targets != stop)
    yield Figure("AR's leak from the future", (logits - changed)[earlier].abs().max().item(), "allowed", 1e-3)
    yield Figure("AR", first, "with swapped texts", nats(*predicted(ar, 0, held_out[1:] + held_out[:1])), margin=None)
