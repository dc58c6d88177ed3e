"""SoundStorm with no prompt and no style, beside counting; and its style module, beside shuffled descriptions."""

import numpy as np
import torch

from benchmarks.learned import Figure
from benchmarks.learned.counting import SMALL_CODEC, best_task, counted, material_of, nats
from voicekiln.audio.decode import read_audio
from voicekiln.recipes.codec_models.network import PAD, pad_batch
from voicekiln.recipes.soundstorm.style import CHANNELS, QUERIES
from voicekiln.recipes.soundstorm.tokens import measured_phrases
from voicekiln.recipes.soundstorm.voice import ParallelDecoder
from voicekiln.tokenizers.fitted import log_mel_frames

SETTINGS = SMALL_CODEC | {"steps": 400, "semantic_clusters": 100, "crop_seconds": 2}
STYLE_DRAWS = 64


@torch.no_grad()
def figures(run):
    splits = material_of(run)
    task = best_task(run, splits, "main")
    clips = [example.tokens() for example in splits.validation]
    decoder = ParallelDecoder(task.network, task.window, rounds=16, temperature=1.0, rng=np.random.default_rng(0))
    styles = torch.cat([decoder.style(prompt=clip) for clip in clips])
    yield from _codes(splits, task, clips, styles)

    def frames(examples):
        return np.concatenate([log_mel_frames(read_audio(run.project.path(e.clip.audio))) for e in examples])

    real, mean = frames(splits.validation), frames(splits.training[::4]).mean(axis=0)
    made = np.concatenate([task.bundle.codec.log_mel(decoder.codes(c["semantic"], decoder.style())) for c in clips])
    yield Figure("generated log-mel L1", np.abs(made - real).mean(), "mean frame", np.abs(mean - real).mean())
    yield from _style(task, clips, styles)


def _codes(splits, task, clips, styles):
    network = task.network

    def loss(level, sources=clips, styles=0 * styles):
        """With that level and the finer ones wholly masked, in windows as long as the crops."""
        rows = [
            (clip["codes"][start:][: task.window], np.resize(source["semantic"], clip["semantic"].shape)[start:], style)
            for clip, source, style in zip(clips, sources, styles, strict=True)
            for start in range(0, len(clip["codes"]), task.window)
        ]
        codes, semantic = pad_batch([row[0] for row in rows]), pad_batch([row[1][: task.window] for row in rows])
        hidden = (torch.arange(network.table.levels) >= level) & (codes != PAD)
        shown, levels = codes.masked_fill(hidden, network.table.special_token), torch.full([len(rows)], level)
        return nats(network(shown, semantic, torch.stack([row[2] for row in rows]), levels), codes[..., level])

    first, others = loss(0), clips[1:] + clips[:1]
    unigram, table = counted(splits, lambda clip: [clip["semantic"][:, 0], clip["codes"][:, 0]])
    yield Figure("level 1", first, "unigram", unigram, margin=0.5)
    yield Figure("level 1", first, "table given the semantic token", table)
    yield Figure("level 1", first, "with another clip's semantic tokens", loss(0, others), margin=0.5)
    yield Figure("level 2", loss(1), "unigram", counted(splits, lambda clip: clip["codes"].T[:2])[0], margin=0.15)
    yield Figure(
        "level 1 with its style", loss(0, styles=styles), "another's", loss(0, styles=styles.roll(1, 0)), 0.005
    )


def _style(task, clips, styles):
    module, generator = task.network.style, torch.Generator().manual_seed(0)
    words = pad_batch([module.words(", ".join(measured_phrases(clip["style"], task.tertiles))) for clip in clips])
    times = torch.rand(len(clips), STYLE_DRAWS, generator=generator)
    noise = torch.randn(*times.shape, QUERIES, CHANNELS, generator=generator)
    shifts = range(0, len(clips), max(1, len(clips) // 6))
    true, *shuffled = (module.losses(styles, words.roll(shift, 0), times, noise).mean().item() for shift in shifts)
    yield Figure("style loss", true, "shuffled descriptions", np.mean(shuffled), margin=0.005)
    yield Figure("spread of styles", styles.std(dim=0).mean().item(), "collapsed", 0, 0.1, higher_is_better=True)
