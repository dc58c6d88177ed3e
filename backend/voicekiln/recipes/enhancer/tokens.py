"""The enhancer's inputs are made on the fly, so this only checks clips and previews the augmentation."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from voicekiln.audio.levels import amplify
from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import Context
from voicekiln.dataset.clips import Clip
from voicekiln.files import fingerprint
from voicekiln.recipes.enhancer.augment import Augmentation
from voicekiln.recipes.enhancer.noise_bank import FOLDERS, read_sounds, stamp
from voicekiln.recipes.enhancer.noises import RATE
from voicekiln.recipes.enhancer.settings import EnhancerSettings
from voicekiln.recipes.waveforms import Waveforms, measured
from voicekiln.tokenizers.cache import Preview, Tokenizer, Tokens

BABBLE_CLIPS = 24


def babble_sources(waveforms: Waveforms, clips: Sequence[Clip]) -> list[np.ndarray]:
    return [waveforms(clip) for clip in clips[:: -(-len(clips) // BABBLE_CLIPS)]]


class AugmentationPreviewer(Tokenizer):
    def __init__(self, context: Context[EnhancerSettings]) -> None:
        self.context, self.waveforms = context, Waveforms(context.project, RATE)
        extras = {name: field.json_schema_extra for name, field in EnhancerSettings.model_fields.items()}
        names = {name for name, extra in extras.items() if isinstance(extra, dict) and extra["group"] == "Augmentation"}
        # The previews depend on all of these, and are kept under the same name.
        augmentation = context.settings.model_dump(include=names | {"seed"})
        self.identity = fingerprint("enhancer", augmentation, stamp(context.settings))

    def encode(self, clip: Clip) -> Tokens:
        return measured(self.context.project, clip)

    def preview(self, clip: Clip, tokens: Tokens) -> Preview:
        rng = np.random.default_rng([self.context.settings.seed, clip.id])
        degraded, applied = self._augment(self.waveforms(clip), tokens["level_db"].item(), tokens["rate"].item(), rng)
        text = {"Augmentation": f"{'; '.join(applied) or 'none'}. Training draws new damage every time."}
        return Preview(text, Audio(amplify(degraded, 1), RATE), caption="Damaged, as in training")

    @cached_property
    def _augment(self) -> Augmentation:
        context = self.context
        user_sounds = [read_sounds(context.settings, name, context.progress) for name in FOLDERS]
        return Augmentation(context.settings, babble_sources(self.waveforms, context.clips), *user_sounds)
