"""Training one of Bark's three models."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.nn.functional import cross_entropy, linear
from torch.utils.checkpoint import checkpoint

from voicekiln.audio.types import Audio
from voicekiln.contract.precision import choose_precision
from voicekiln.contract.recipe import Context
from voicekiln.contract.task import Batch, Losses, StepInfo, Task
from voicekiln.recipes.bark import sequences
from voicekiln.recipes.bark.base import Base
from voicekiln.recipes.bark.generation import Generator
from voicekiln.recipes.bark.peft_setup import learned_tensors, trainable_stage, tuned_stage
from voicekiln.recipes.bark.prompts import run_prompt
from voicekiln.recipes.bark.sequences import (
    COARSE_CODEBOOKS,
    CODEBOOK_SIZE,
    CODEBOOKS,
    IGNORE_INDEX,
    PREFIX,
    Row,
    SpeechTokens,
)
from voicekiln.recipes.bark.settings import BarkOptions, BarkSettings
from voicekiln.recipes.bark.tokens import load_vocabulary, speech_tokens, word_pieces
from voicekiln.recipes.bark.voice import for_inference
from voicekiln.recipes.phrases import passages
from voicekiln.tokenizers.cache import Example
from voicekiln.tokenizers.encodec import SAMPLE_RATE

Rngs = Sequence[np.random.Generator]
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


class BarkTask(Task):
    stage: str

    def __init__(self, context: Context[BarkSettings], examples: Sequence[Example]) -> None:
        super().__init__()
        self.context = context
        self.base = Base(context.settings, context.progress)
        self.dtype = DTYPES[choose_precision(context.settings, context.device)]
        self.model = trainable_stage(self.base, self.stage, context.device, self.dtype)
        self.by_speaker: dict[str | None, list[Example]] = defaultdict(list)
        for example in examples:
            self.by_speaker[example.clip.speaker].append(example)

    def embed(self, batch: Batch) -> torch.Tensor:
        return self.model.input_embeds_layer(batch["inputs"])

    def logits(self, hidden: torch.Tensor, batch: Batch) -> torch.Tensor:
        """(targets, vocabulary), from the last layer's output at every position."""
        raise NotImplementedError

    def loss_denominator(self, batch: Batch) -> float:
        return len(batch["targets"])

    def forward(self, batch: Batch, step_info: StepInfo) -> Losses:
        model = self.model
        recompute = self.context.settings.gradient_checkpointing and self.training
        with self._autocast():
            hidden = model.drop(self.embed(batch) + model.position_embeds_layer.weight[: batch["inputs"].shape[1]])
            for block in model.layers:
                hidden = (checkpoint(block, hidden, use_reentrant=False) if recompute else block(hidden))[0]
            logits = self.logits(model.layernorm_final(hidden), batch)
        accuracy = (logits.argmax(-1) == batch["targets"]).float().mean()
        return Losses(cross_entropy(logits.float(), batch["targets"]), {"accuracy": accuracy})

    def learned_tensors(self) -> dict[str, torch.Tensor]:
        return learned_tensors(self.model)

    def sample(self, example: Example, text: str | None) -> dict[str, Audio]:
        """Without a text, the stages before this one are skipped: the held-out clip's own tokens stand for them."""
        generator = Generator(BarkOptions(), self.base.token_limit, run_prompt(self.context))
        tokens = example.tokens()
        pieces, reference = tokens["text"].astype(np.int64), speech_tokens(tokens)
        texts = passages(text, self.context.language) if text and text != example.clip.text else []
        if texts:
            pieces = word_pieces(load_vocabulary(str(self.context.settings.text_tokenizer)), texts[0])
        semantic = reference.semantic[: self.base.token_limit]
        coarse = reference.codes[:COARSE_CODEBOOKS, : sequences.frames_for(len(semantic))]
        if texts or self.stage == "semantic":
            semantic = self._generate_stage("semantic", generator.semantic, pieces)
        if texts or self.stage != "fine":
            coarse = self._generate_stage("coarse", generator.coarse, semantic)
        codes = self._generate_stage("fine", generator.fine, coarse)
        return {"speech": Audio(self.base.codec(self.context.device).decode(codes), SAMPLE_RATE)}

    def prompt_for(self, example: Example, rng: np.random.Generator) -> SpeechTokens:
        """Some of the time another training clip of the speaker; never the same text, which would leak the target."""
        clips = self.by_speaker.get(example.clip.speaker)
        if clips and rng.random() < self.context.settings.prompt_share:
            other = clips[rng.integers(len(clips))]
            if other.clip.audio != example.clip.audio and other.clip.text != example.clip.text:
                return speech_tokens(other.tokens())
        return sequences.EMPTY_PROMPT

    def _generate_stage(
        self, stage: str, generate: Callable[[Any, np.ndarray], np.ndarray], tokens: np.ndarray
    ) -> np.ndarray:
        """Other stages are loaded only to generate, so that a sample needs little more memory than training."""
        if stage == self.stage:
            with self._autocast():
                return generate(self.model, tokens)
        model = for_inference(tuned_stage(self.base, stage, self.context.earlier.get(stage)), self.context.device)
        return generate(model, tokens)

    def _autocast(self) -> torch.autocast:
        half = self.dtype != torch.float32
        return torch.autocast(torch.device(self.context.device).type, self.dtype if half else None, enabled=half)


class SemanticTask(BarkTask):
    stage = "semantic"

    def collate(self, examples: Sequence[Example], rngs: Rngs, step_info: StepInfo) -> Batch:
        tokens = [example.tokens() for example in examples]
        batch = _pad_batch([sequences.semantic_row(each["text"], speech_tokens(each)) for each in tokens])
        histories = [sequences.semantic_history(self.prompt_for(*pair)) for pair in zip(examples, rngs, strict=True)]
        return batch | {"history": torch.from_numpy(np.stack(histories))}

    def embed(self, batch: Batch) -> torch.Tensor:
        # One look-up for both, since each makes a gradient as large as the table.
        embedded = self.model.input_embeds_layer(torch.cat([batch["history"], batch["inputs"]], dim=1))
        history, text, speech = embedded.tensor_split([PREFIX, 2 * PREFIX], dim=1)
        return torch.cat([text + history, speech], dim=1)

    def logits(self, hidden: torch.Tensor, batch: Batch) -> torch.Tensor:
        return self.model.lm_head(_at_targets(hidden, batch))


class CoarseTask(BarkTask):
    stage = "coarse"

    def collate(self, examples: Sequence[Example], rngs: Rngs, step_info: StepInfo) -> Batch:
        rows = []
        for example, rng in zip(examples, rngs, strict=True):
            speech, prompt = speech_tokens(example.tokens()), self.prompt_for(example, rng)
            every = (sequences.coarse_row(speech, prompt, done) for done in sequences.coarse_windows(speech))
            windows = list({window.inputs.tobytes(): window for window in every}.values())  # the first are one row
            # A window that is mostly prompt costs as much as any other but has few targets: sample by their count.
            scored = np.array([np.count_nonzero(window.targets != IGNORE_INDEX) for window in windows])
            rows.append(windows[rng.choice(len(windows), p=scored / scored.sum())])
        batch = _pad_batch(rows)
        return batch | {"targets": batch["targets"] - sequences.COARSE_OFFSET}

    def logits(self, hidden: torch.Tensor, batch: Batch) -> torch.Tensor:
        """As in generation, a step's logits are masked to its own codebook."""
        logits = linear(_at_targets(hidden, batch), self.model.lm_head.weight[sequences.COARSE_OFFSET :])
        in_second = torch.arange(logits.shape[1], device=logits.device) >= CODEBOOK_SIZE
        return logits.masked_fill(in_second != (batch["targets"] >= CODEBOOK_SIZE)[:, None], -torch.inf)


class FineTask(BarkTask):
    stage = "fine"

    def collate(self, examples: Sequence[Example], rngs: Rngs, step_info: StepInfo) -> Batch:
        rows, codebooks = [], []
        for example, rng in zip(examples, rngs, strict=True):
            speech, prompt = speech_tokens(example.tokens()), self.prompt_for(example, rng)
            codebooks.append(int(rng.integers(COARSE_CODEBOOKS, CODEBOOKS)))
            window = int(rng.choice(sequences.fine_windows(speech, prompt)))
            # A model's predictions for padding range from one code throughout to noise.
            palette = rng.integers(CODEBOOK_SIZE, size=(2 ** rng.integers(11), CODEBOOKS))
            padding_codes = palette[rng.integers(len(palette), size=sequences.POSITIONS)]
            rows.append(sequences.fine_row(speech, prompt, window, codebooks[-1], padding_codes))
        return _pad_batch(rows) | {"codebook": torch.tensor(codebooks)}

    def embed(self, batch: Batch) -> torch.Tensor:
        """Each clip has a codebook of its own to predict, and sees those up to and including it."""
        total = torch.zeros((), device=batch["inputs"].device)
        for index, table in enumerate(self.model.input_embeds_layers):
            total = total + table(batch["inputs"][..., index]) * (index <= batch["codebook"])[:, None, None]
        return total

    def logits(self, hidden: torch.Tensor, batch: Batch) -> torch.Tensor:
        heads = torch.stack([head.weight[:CODEBOOK_SIZE] for head in self.model.lm_heads])
        return _at_targets(hidden @ heads.index_select(0, batch["codebook"] - 1).mT, batch)


TASKS: dict[str, type[BarkTask]] = {task.stage: task for task in (SemanticTask, CoarseTask, FineTask)}


def _pad_batch(rows: Sequence[Row]) -> Batch:
    """Padded to the longest row. The causal models need no mask for that, and the fine model's rows are equal."""
    length = max(len(row.inputs) for row in rows)
    inputs = np.stack([sequences.padded(row.inputs, length, 0) for row in rows])
    targets = np.concatenate([sequences.padded(row.targets, length, IGNORE_INDEX) for row in rows])
    scored = np.flatnonzero(targets != IGNORE_INDEX)
    arrays = {"inputs": inputs, "scored": scored, "targets": targets[scored]}
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def _at_targets(values: torch.Tensor, batch: Batch) -> torch.Tensor:
    return values.flatten(0, 1).index_select(0, batch["scored"])
