"""Making a published voice trainable, once for each base.

The base speaks, so the latent behind its own speech is known, and a posterior encoder is fitted to those pairs.
"""

import itertools
from collections.abc import Iterator

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional

from voicekiln.dataset.prompts import english_prompts
from voicekiln.files import fingerprint, replacing
from voicekiln.locations import cache_folder
from voicekiln.progress import SILENT, Progress
from voicekiln.recipes.piper.base import Base
from voicekiln.recipes.piper.network import Network
from voicekiln.recipes.piper.posterior import FittedPosterior, Posterior, inherited_posterior
from voicekiln.recipes.piper.spectral import BINS, magnitudes

SPEECH_FRAMES_PER_STEP = 46  # 8 minutes for 900 steps
LEVEL_STEPS = 30  # 16 seconds are enough to tell how loud a base is
CROPS, CROP_FRAMES = 12, 48
PEAK_RATE = 2e-3


def prepared_posterior(base: Base, network: Network, steps: int, progress: Progress, device: str) -> Posterior:
    if base.checkpoint:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            *_, level = _own_speech(base, network, min(steps, LEVEL_STEPS), SILENT, "cpu")
            if inherited := inherited_posterior(base.checkpoint, base.speaker, level):
                return inherited
    path = cache_folder() / "piper" / f"{fingerprint('posterior', 1, base.digest, steps)}.safetensors"
    posterior = FittedPosterior(network.latent_width)
    try:
        posterior.load_state_dict(load_file(path))
    except (OSError, SafetensorError):
        # Apart from the run's random numbers, so that a run is the same whether or not it found the cache.
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            posterior = FittedPosterior(network.latent_width).to(device)
            spectra, latents, level = _own_speech(base, network.to(device), steps, progress, device)
            _fit(posterior, spectra, latents, level, steps, progress)
        with replacing(path) as partial:
            save_file(posterior.cpu().state_dict(), partial)
        network.cpu()
    return posterior


@torch.no_grad()
def _own_speech(base: Base, network: Network, steps: int, progress: Progress, device: str) -> tuple[Tensor, ...]:
    """Magnitudes, latents and the RMS of the base's speech, with all its sentences end to end."""
    wanted = max(steps * SPEECH_FRAMES_PER_STEP, 2 * CROP_FRAMES)
    spectra, latents, powers, frames = [], [], [], 0
    for ids in _sentences(base):
        progress.update("Preparing the base, once only (1 of 2): hearing it speak", frames, wanted)
        latent = network.imagine(torch.tensor(ids, device=device), 0.7 + 0.35 * torch.rand(()).item(), 0.6)
        audio = network.decode(latent)
        spectra.append(magnitudes(audio)[0])
        latents.append(latent[0])
        powers.append(audio.square().mean())
        frames += latent.shape[2]
        if frames >= wanted:
            break
    return torch.cat(spectra, dim=1), torch.cat(latents, dim=1), torch.stack(powers).mean().sqrt()


def _sentences(base: Base) -> Iterator[list[int]]:
    """Whatever its language, a base reads English words somehow, and numbers in its own tongue."""
    symbols = [symbol for symbol in base.config["phoneme_id_map"] if symbol not in "_^$"]
    for turn, prompt in enumerate(itertools.cycle(english_prompts())):
        if base.uses_espeak:
            text = prompt if turn % 4 else f"{torch.randint(10**6, ()).item()}, {torch.randint(10**3, ()).item()}."
            yield from map(base.phonemizer.ids, base.phonemizer.phrases(text))
        else:
            yield base.phonemizer.ids([symbols[index] for index in torch.randint(len(symbols), (40,))])


def _fit(
    posterior: FittedPosterior, spectra: Tensor, latents: Tensor, level: Tensor, steps: int, progress: Progress
) -> None:
    posterior.centre.copy_(latents.mean(dim=1, keepdim=True))
    posterior.spread.copy_(latents.std(dim=1, keepdim=True) + 1e-4)
    posterior.level.copy_(level)
    optimizer = torch.optim.AdamW(posterior.parameters(), PEAK_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, PEAK_RATE, total_steps=max(steps, 10))
    mask = torch.ones(CROPS, 1, CROP_FRAMES, device=spectra.device)
    for _ in progress.each("Preparing the base, once only (2 of 2): teaching it to listen", range(steps)):
        frames = torch.randint(spectra.shape[1] - CROP_FRAMES, (CROPS, 1)) + torch.arange(CROP_FRAMES)
        heard = spectra[:, frames].transpose(0, 1) * _microphones().to(spectra.device)
        mean, log_deviation = posterior(heard.clamp(min=1e-3), mask)
        error = (latents[:, frames].transpose(0, 1) - mean) * (-log_deviation).exp()
        (log_deviation + error.square() / 2).mean().backward()
        torch.nn.utils.clip_grad_norm_(posterior.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()


def _microphones() -> Tensor:
    """A gain for each crop and bin: another level, another tone, and for some the missing top of a low rate."""
    tone = functional.interpolate(torch.randn(CROPS, 1, 8) * 0.35, BINS, mode="linear", align_corners=True).mT
    top = torch.where(torch.rand(CROPS, 1, 1) < 0.3, 0.6 + 0.35 * torch.rand(CROPS, 1, 1), 2.0)
    return (tone + torch.randn(CROPS, 1, 1) * 0.25).exp() * (torch.linspace(0, 1, BINS)[:, None] < top)
