"""Making a voice trainable, once for each base.

The base speaks, so the latent behind its own speech is known. A posterior encoder and a pitch probe are fitted to
those pairs.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from voicekiln.audio.pitch import UNKNOWN_PITCH_HZ, pitch_track_hz
from voicekiln.dataset.editor.prompts import own_prompts
from voicekiln.files import fingerprint, is_intact, replacing, seal
from voicekiln.locations import cache_folder
from voicekiln.progress import SILENT, Progress
from voicekiln.recipes.piper.base import Base
from voicekiln.recipes.piper.languages import PHONEME_TYPES
from voicekiln.recipes.piper.layers import HOP
from voicekiln.recipes.piper.network import Network
from voicekiln.recipes.piper.phonemes import Phonemizer
from voicekiln.recipes.piper.pitch import LatentPitchProbe, usual_pitch_hz, within_reach
from voicekiln.recipes.piper.posterior import BINS, FittedPosterior, Posterior, inherited_posterior, magnitudes

SPEECH_FRAMES_PER_STEP = 46  # 8 minutes for 900 steps
LEVEL_STEPS = 30  # 16 seconds are enough to tell how loud a base is
SPEAKERS_HZ = (95, 250)  # the usual pitches that the base is made to speak at
CROPS, CROP_FRAMES = 12, 48
PEAK_RATE = 2e-3
LATENT_NOISE = 0.4  # the pitch probe will read posterior samples, which are noisier than the base's own


class Speech(NamedTuple):
    """A base's sentences end to end, with frames last."""

    spectra: Tensor
    prior_sample: Tensor  # from the prior
    latents: Tensor
    pitch_hz: Tensor
    level: Tensor  # the RMS


def prepare(
    base: Base, network: Network, steps: int, progress: Progress, device: str
) -> tuple[Posterior, LatentPitchProbe]:
    # Apart from the run's random numbers, so that a run is the same whether or not it found the cache.
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        inherited = None
        if base.checkpoint:
            level = _own_speech(base, network, min(steps, LEVEL_STEPS), SILENT, "").level
            inherited = inherited_posterior(base.checkpoint, base.speaker, level)
        fitted, pitch_probe = FittedPosterior(network.latent_width), LatentPitchProbe(network.latent_width)
        learned = nn.ModuleList([pitch_probe] if inherited else [pitch_probe, fitted])
        path = cache_folder() / "piper" / f"{fingerprint('posterior', 4, base.digest, steps)}.safetensors"
        if is_intact(path):
            learned.load_state_dict(load_file(path))
        else:
            learned.to(device)
            speech = _speech_at_many_pitches(base, network.to(device), pitch_probe, steps, progress)
            _fit_pitch_probe(pitch_probe, speech, steps, progress)
            if not inherited:
                _fit_posterior(fitted, speech, steps, progress)
            with replacing(path) as partial:
                save_file(learned.cpu().state_dict(), partial)
            seal(path)
            network.cpu()
    return inherited or fitted, pitch_probe.requires_grad_(False)


def _activity(part: int, doing: str) -> str:
    return f"Preparing the base, once only ({part} of 4): {doing}"


def _speech_at_many_pitches(
    base: Base, network: Network, pitch_probe: LatentPitchProbe, steps: int, progress: Progress
) -> Speech:
    """Half is at the base's own pitch, near which most of its speakers will be. That half sets the level."""
    plain = _own_speech(base, network, steps // 2, progress, _activity(1, "hearing it speak"))
    pitch_probe.find_direction(plain.prior_sample, plain.pitch_hz)
    own_hz = usual_pitch_hz([plain.pitch_hz.cpu().numpy()]) or UNKNOWN_PITCH_HZ
    lowest, highest = (within_reach(math.log(hz / own_hz)) for hz in SPEAKERS_HZ)

    def shift() -> Tensor:
        return pitch_probe.direction[:, None] * (lowest + (highest - lowest) * torch.rand(()).item())

    moved = _own_speech(base, network, steps // 2, progress, _activity(2, "hearing it speak high and low"), shift)
    spectra, prior_sample, latents, pitch_hz = (
        torch.cat(pair, dim=-1) for pair in zip(plain[:4], moved[:4], strict=True)
    )
    return Speech(spectra, prior_sample, latents, pitch_hz, plain.level)


@torch.no_grad()
def _own_speech(
    base: Base,
    network: Network,
    steps: int,
    progress: Progress,
    activity: str,
    shift: Callable[[], Tensor | float] = lambda: 0.0,
) -> Speech:
    wanted, device = max(steps * SPEECH_FRAMES_PER_STEP, 2 * CROP_FRAMES), next(network.parameters()).device
    sentences, powers, frames = [], [], 0
    for ids in _sentences(base):
        progress.update(activity, frames, wanted)
        prior_sample = (
            network.sample_prior(torch.tensor(ids, device=device), 0.7 + 0.35 * torch.rand(()).item(), 0.6) + shift()
        )
        latent = network.flow_reverse(prior_sample)
        audio = network.decode(latent)
        pitch_hz = torch.from_numpy(pitch_track_hz(audio[0].cpu().numpy(), base.rate, HOP)).to(device)
        sentences.append((magnitudes(audio)[0], prior_sample[0], latent[0], pitch_hz))
        powers.append(audio.square().mean())
        frames += latent.shape[2]
        if frames >= wanted:
            break
    spectra, prior_sample, latents, pitch_hz = (torch.cat(parts, dim=-1) for parts in zip(*sentences, strict=True))
    return Speech(spectra, prior_sample, latents, pitch_hz, torch.stack(powers).mean().sqrt())


def _sentences(base: Base) -> Iterator[list[int]]:
    """Whatever its language, a base reads English words somehow, and numbers in its own tongue."""
    symbols = [symbol for symbol in base.config["phoneme_id_map"] if symbol not in "_^$"]
    english = Phonemizer(base.config | {"phoneme_type": "espeak", "espeak": {"voice": "en-us"}})
    for turn, prompt in enumerate(itertools.cycle(own_prompts("en"))):
        if base.uses_espeak:
            text = prompt if turn % 4 else f"{torch.randint(10**6, ()).item()}, {torch.randint(10**3, ()).item()}."
            yield from map(base.phonemizer.ids, base.phonemizer.phrases(text))
        elif base.config["phoneme_type"] in PHONEME_TYPES.values():  # they share espeak's phonemes
            reader = english if turn % 4 else base.phonemizer
            yield from map(reader.ids, reader.phrases(reader.sample_text(prompt)))
        else:
            yield base.phonemizer.ids([symbols[index] for index in torch.randint(len(symbols), (40,))])


def _fit_pitch_probe(pitch_probe: LatentPitchProbe, speech: Speech, steps: int, progress: Progress) -> None:
    if len(voiced := speech.pitch_hz[speech.pitch_hz > 0]):
        pitch_probe.limits_hz.copy_(voiced.quantile(voiced.new_tensor([0.01, 0.99])))

    def loss(frames: Tensor, mask: Tensor) -> Tensor:
        latent = speech.latents[:, frames].transpose(0, 1)
        errors = pitch_probe(latent + LATENT_NOISE * torch.randn_like(latent), speech.pitch_hz[frames], mask)
        return errors["pitch"] + 0.2 * errors["voicing"]

    _fit(pitch_probe, loss, speech, steps, progress, _activity(3, "finding its pitch"))


def _fit_posterior(posterior: FittedPosterior, speech: Speech, steps: int, progress: Progress) -> None:
    posterior.centre.copy_(speech.latents.mean(dim=1, keepdim=True))
    posterior.spread.copy_(speech.latents.std(dim=1, keepdim=True) + 1e-4)
    posterior.level.copy_(speech.level)

    def loss(frames: Tensor, mask: Tensor) -> Tensor:
        heard = speech.spectra[:, frames].transpose(0, 1) * _random_channel_gains().to(mask.device)
        mean, log_deviation = posterior(heard.clamp(min=1e-3), mask)
        error = (speech.latents[:, frames].transpose(0, 1) - mean) * (-log_deviation).exp()
        return (log_deviation + error.square() / 2).mean()

    _fit(posterior, loss, speech, steps, progress, _activity(4, "teaching it to listen"))


def _fit(
    model: nn.Module,
    loss: Callable[[Tensor, Tensor], Tensor],
    speech: Speech,
    steps: int,
    progress: Progress,
    activity: str,
) -> None:
    """`loss` is given the frames of random crops, and their mask."""
    optimizer = torch.optim.AdamW(model.parameters(), PEAK_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, PEAK_RATE, total_steps=max(steps, 10))
    mask = torch.ones(CROPS, 1, CROP_FRAMES, device=speech.latents.device)
    for _ in progress.each(activity, range(steps)):
        starts = torch.randint(speech.latents.shape[1] - CROP_FRAMES, (CROPS, 1))
        loss(starts + torch.arange(CROP_FRAMES), mask).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()


def _random_channel_gains() -> Tensor:
    """A gain for each crop and bin: another level, another tone, and for some the missing top of a low rate."""
    tone = functional.interpolate(torch.randn(CROPS, 1, 8) * 0.35, BINS, mode="linear", align_corners=True).mT
    top = torch.where(torch.rand(CROPS, 1, 1) < 0.3, 0.6 + 0.35 * torch.rand(CROPS, 1, 1), 2.0)
    return (tone + torch.randn(CROPS, 1, 1) * 0.25).exp() * (torch.linspace(0, 1, BINS)[:, None] < top)
