"""Fine-tuning Kokoro: the predictor learns a clip's durations, pitch and energy, and the decoder its sound."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from voicekiln.audio.types import Audio
from voicekiln.contract.task import Batch, Losses, ParamGroup, StepInfo, Task
from voicekiln.dataset.clip_audio import typical
from voicekiln.recipes.finetune.crops import crop_frames, crop_starts, padded_batch, usable_top_hz, window_starts
from voicekiln.recipes.finetune.ema import restart_from_ema, update_ema
from voicekiln.recipes.finetune.post_filter import PostFilter
from voicekiln.recipes.finetune.post_filter_fit import CHECK_SECONDS, Resynthesis, fit_post_filter, fit_seconds
from voicekiln.recipes.finetune.room_model import RoomModel, convolved
from voicekiln.recipes.finetune.whisper_features import WhisperFeatures
from voicekiln.recipes.kokoro.decoder import activated
from voicekiln.recipes.kokoro.export import EMA_PREFIX, POST_FILTER
from voicekiln.recipes.kokoro.graph import HOP, RATE, STYLE_WIDTH
from voicekiln.recipes.kokoro.layers import Tunable
from voicekiln.recipes.kokoro.losses import prosody_losses, sound_losses
from voicekiln.recipes.kokoro.network import Network
from voicekiln.recipes.kokoro.phonemes import Phonemizer
from voicekiln.recipes.kokoro.settings import KokoroSettings
from voicekiln.recipes.kokoro.styles import style_for
from voicekiln.recipes.kokoro.tuning import add_deltas, exported_share, param_group
from voicekiln.tokenizers.cache import Example, Tokens

LOSS_WEIGHTS = {"mel": 1.0, "peaks": 6.0, "texture": 2.0, "contrast": 5.0, "tones": 0.05, "upper_band": 0.1}
LOSS_WEIGHTS |= {"duration": 1.0, "pace": 0.3, "pitch": 1.0, "melody": 4.0, "energy": 0.05, "features": 3.0}
WINDOW_FRAMES = 150  # of duration: of a longer clip, a step sees about a sentence's worth
ENERGY_MARGIN = 1.5  # over the base's curve, whose dips are taken where noise or echo fills the recording's
_BY_ID, _BY_FRAME = ("durations", "bert", "text"), ("pitch", "voiced", "silent", "energy")


class KokoroTask(Task):
    """The deltas are trained, and the EMA of a share of each is exported."""

    voice: Tensor

    def __init__(
        self,
        network: Network,
        voice: np.ndarray,
        phonemizer: Phonemizer,
        settings: KokoroSettings,
        dtype: torch.dtype,
        room: RoomModel | None,
        whisper: WhisperFeatures | None,
        examples: Sequence[Example],
    ) -> None:
        super().__init__()
        self.network, self.phonemizer, self.settings = network, phonemizer, settings
        self.whisper, self._examples = whisper, examples
        self._post_filter: PostFilter | None = None
        self._room, self._masked = room, bool(room and room.masks)
        self.register_buffer("voice", torch.tensor(voice))
        if settings.result == "voice file":
            self.style = nn.Parameter(torch.zeros(2 * STYLE_WIDTH))
            self._parts = {"style": [self.style]}
        else:
            self._parts = add_deltas(network, settings.lora_rank)
        network.compute_in(dtype)
        self.ema = nn.ParameterList(nn.Parameter(each.clone(), requires_grad=False) for each in self._tuned().values())
        self._minutes = _trimmed_minutes(examples)
        self._shares = [exported_share(name, self._minutes, masked=self._masked) for name in self._tuned()]

    def useful_clips(self) -> float | None:
        steps = self.settings.steps_for_one_minute
        return steps and steps * max(self._minutes, 1) ** (1 / 3)

    def optimizers(self) -> dict[str, list[ParamGroup]]:
        return {"model": [param_group(*part, masked=self._masked) for part in self._parts.items()]}

    def learned_tensors(self) -> dict[str, Tensor]:
        tuned = self._tuned()
        return tuned | {EMA_PREFIX + name: ema for name, ema in zip(tuned, self.ema, strict=True)}

    @torch.no_grad()
    def after_update(self, step_info: StepInfo) -> None:
        for ema, live, share in zip(self.ema, self._tuned().values(), self._shares, strict=True):
            update_ema(ema, live * share, self.settings.ema_decay, step_info.step)

    def restart_from_exported(self) -> None:
        for ema, live, share in zip(self.ema, self._tuned().values(), self._shares, strict=True):
            restart_from_ema(live, ema, share=share)

    def collate(self, examples: Sequence[Example], rngs: Sequence[np.random.Generator], step_info: StepInfo) -> Batch:
        return padded_batch([self._row(example, rng) for example, rng in zip(examples, rngs, strict=True)])

    def loss_denominator(self, batch: Batch) -> float:
        return len(batch["sizes"])

    def forward(self, batch: Batch, step_info: StepInfo) -> Losses:
        """Clip by clip, since padding would enter the instance norms. The network keeps its own precision."""
        with (
            torch.autocast(self.voice.device.type, enabled=False),
            nullcontext() if self.training else self._using_ema(),
        ):
            each = [self._clip_losses({name: batch[name][at] for name in batch}) for at in range(len(batch["sizes"]))]
        metrics = {
            name: torch.stack([losses[name] for losses in each]).mean() for name in LOSS_WEIGHTS if name in each[0]
        }
        return Losses(torch.stack([LOSS_WEIGHTS[name] * metrics[name] for name in metrics]).sum(), metrics)

    def sample(self, example: Example, text: str | None) -> dict[str, Audio]:
        phrases = [self.phonemizer.ids(phrase) for phrase in self.phonemizer.phrases(text or "")]
        with self._using_ema():
            pieces = [self.network.speak(ids, self._style(len(ids))) for ids in phrases or [example.tokens()["ids"]]]
        sounds = [(sound.cpu().numpy(), activated(hidden).cpu().numpy()) for sound, hidden in pieces]
        filtered = [self._post_filter(*each) if self._post_filter else each[0] for each in sounds]
        return {"speech": Audio(np.concatenate(filtered), RATE)}

    def fit_for_export(self, held_out: Sequence[Example], step_info: StepInfo) -> dict[str, Tensor]:
        if not self.settings.post_filter or "style" in self._parts:
            return {}
        with self._using_ema(), torch.autocast(self.voice.device.type, enabled=False):
            training = self._resynthesized(self._examples, fit_seconds(step_info))
            checks = self._resynthesized(held_out, CHECK_SECONDS)
        neutral = PostFilter.neutral(RATE, HOP, training[0].hidden.shape[1])
        top_hz = np.median([_top_hz(example.tokens()) for example in typical(self._examples)])
        self._post_filter = fit_post_filter(neutral, training, checks, float(top_hz), masked=self._masked)
        return {POST_FILTER: torch.from_numpy(self._post_filter.weights)}

    def _tuned(self) -> dict[str, Tensor]:
        """By the names that an export looks for: "style", or a node's name and the kind of delta."""
        if "style" in self._parts:
            return {"style": self.style}
        layers = [layer for layer in self.network.modules() if isinstance(layer, Tunable)]
        return {f"{layer.node}:{kind}": delta for layer in layers for kind, delta in layer.deltas.items()}

    @contextmanager
    def _using_ema(self) -> Iterator[None]:
        def swap() -> None:
            for ema, live in zip(self.ema, self._tuned().values(), strict=True):
                ema.data, live.data = live.data, ema.data

        swap()
        try:
            yield
        finally:
            swap()

    def _style(self, num_ids: int) -> Tensor:
        style = style_for(self.voice, num_ids)
        return style + self.style if "style" in self._parts else style

    def _row(self, example: Example, rng: np.random.Generator) -> Tokens:
        tokens, crops, length = example.tokens(), self.settings.crops, self.settings.crop_frames
        edges = np.concatenate([[0], tokens["durations"].cumsum()])
        first, last = 0, len(edges) - 1
        if edges[-1] - WINDOW_FRAMES > WINDOW_FRAMES // 3:
            start = window_starts(edges[-1], WINDOW_FRAMES, rng)[0]
            first, last = np.searchsorted(edges, start, "right") - 1, np.searchsorted(edges, start + WINDOW_FRAMES)
        total = 2 * (edges[last] - edges[first])
        # One crop from each part of the window, so that the instance norms see about what they would of all of it.
        frames = crop_frames(crop_starts(total, length, crops, rng), length, total).ravel()
        arrays = self._window(tokens, first, last, rng)
        arrays |= {name: arrays[name][frames].reshape(crops, -1) for name in ("audio", "noise") if name in arrays}
        arrays |= {"sizes": np.array([last - first, total]), "frames": frames, "top_hz": _top_hz(tokens)}
        if self._room:
            arrays["response"] = self._room.early_response(rng)
        return arrays

    def _window(self, tokens: Tokens, first: int, last: int, rng: np.random.Generator) -> Tokens:
        """Of these ids. The recording, and in a room a likeness of its background, are (frames, `HOP`)."""
        begin, end = (2 * tokens["durations"][:place].sum() for place in (first, last))
        audio = tokens["audio"].astype(np.float32) / 32768
        # Pauses are trained as silence, without the background and the breaths in them.
        speech = np.convolve(~tokens["silent"], np.ones(3) / 3, "same")
        gate = np.interp(np.arange(len(audio)) / HOP - 0.5, np.arange(len(speech)), speech).astype(np.float32)
        by_frame = {name: tokens[name] for name in _BY_FRAME} | {"audio": (audio * gate).reshape(-1, HOP)}
        if self._room:
            by_frame["noise"] = (self._room.background(audio, rng) * gate).reshape(-1, HOP)
            by_frame["energy"] = np.minimum(tokens["energy"], tokens["base_energy"] + ENERGY_MARGIN)
        by_id = {name: tokens[name][first:last] for name in _BY_ID}
        return by_id | {name: values[begin:end] for name, values in by_frame.items()}

    def _resynthesized(self, examples: Sequence[Example], seconds: float) -> list[Resynthesis]:
        """About so much of these clips, a sentence's worth at a time, with their own timing, pitch and energy."""
        rng, done = np.random.default_rng(0), []
        for index in rng.permutation(len(examples)):
            tokens = examples[index].tokens()
            ends = tokens["durations"].cumsum()
            cuts = np.searchsorted(ends, np.linspace(0, ends[-1], max(1, ends[-1] // WINDOW_FRAMES) + 1), "right")
            for first, last in pairwise(np.unique(cuts)):
                window = self._window(tokens, first, last, rng)
                row = {name: torch.from_numpy(array).to(self.voice.device) for name, array in window.items()}
                style = self._style(last - first)
                hidden = self.network.decode(row["text"], row["durations"], row["pitch"], row["energy"], style)
                sound = self.network.generator(hidden, row["pitch"], style[:STYLE_WIDTH]).cpu().numpy()
                real, noise = window["audio"].ravel(), window["noise"].ravel() if self._room else 0
                done.append(Resynthesis(sound, activated(hidden).cpu().numpy(), real, noise, ~window["silent"]))
                if (seconds := seconds - len(sound) / RATE) <= 0:
                    return done
        return done

    def _clip_losses(self, row: Batch) -> dict[str, Tensor]:
        ids, frames = row["sizes"].tolist()
        row |= {name: row[name][:ids] for name in _BY_ID} | {name: row[name][:frames] for name in _BY_FRAME}
        network, style = self.network, self._style(ids)
        encoded = network.prosody.encode(row["bert"].float(), style[STYLE_WIDTH:])
        curves = network.prosody.curves(encoded, row["durations"], style[STYLE_WIDTH:])
        losses = prosody_losses(network.prosody.durations(encoded), *curves, row)
        hidden = network.decode(row["text"], row["durations"], row["pitch"], row["energy"], style)
        generated = network.generator(hidden[row["frames"]], row["pitch"][row["frames"]], style[:STYLE_WIDTH])
        generated = generated.view_as(row["audio"])
        room = (convolved(generated, row["response"]), row["noise"]) if self._room else None
        if self.whisper:
            losses["features"] = self.whisper.distance(row["audio"], *room or [generated])
        return losses | sound_losses(generated, room, row["audio"], row["top_hz"].item())


def _top_hz(tokens: Tokens) -> np.ndarray:
    return usable_top_hz(tokens["bandwidth_hz"]).round(-2)


def _trimmed_minutes(examples: Sequence[Example]) -> float:
    """Without the long silences, judged by a few clips."""
    some = typical(examples)
    kept = sum(len(example.tokens()["audio"]) for example in some) / RATE / sum(each.clip.seconds for each in some)
    return kept * sum(example.clip.seconds for example in examples) / 60
