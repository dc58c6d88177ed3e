"""Writing a tuned Bark in the formats that other programs read, and reading each of them back."""

import io
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import torch
from peft import PeftModel
from safetensors.torch import save_file
from transformers import BarkConfig, BarkModel, BarkProcessor, GenerationConfig

from voicekiln.audio.decode import read_audio
from voicekiln.audio.encode import to_pcm16
from voicekiln.contract.recipe import Context, Weights
from voicekiln.dataset.clips import included_clips
from voicekiln.dataset.split import hold_out
from voicekiln.errors import InputError
from voicekiln.files import replacing, write_json
from voicekiln.pretrained.loading import load_whole, quietly
from voicekiln.recipes.bark.base import MODELS, Base, suno_arguments, suno_state
from voicekiln.recipes.bark.generation import generation_settings
from voicekiln.recipes.bark.peft_setup import embeddings_and_heads, lora_config, tuned_stage
from voicekiln.recipes.bark.prompts import run_prompt
from voicekiln.recipes.bark.sequences import CODEBOOK_SIZE, SpeechTokens
from voicekiln.recipes.bark.settings import STAGES, BarkOptions, BarkSettings
from voicekiln.recipes.bark.sources import SERP_WEIGHTS, SUNO_NAMES
from voicekiln.recipes.bark.token_files import PROMPT_SUFFIX, arrays_of, read_prompt, write_prompt
from voicekiln.recipes.bark.tokens import BarkTokenizer, load_vocabulary, speech_tokens
from voicekiln.recipes.bark.voice import BarkVoice, build_voice, for_inference
from voicekiln.recipes.weights import read_weights
from voicekiln.tokenizers.cache import tokenize
from voicekiln.tokenizers.encodec import SAMPLE_RATE, Codec
from voicekiln.wording import count

PROMPT_FILE = "voice.npz"
PRESET = "voice"
FOLDERS = {"merged": "bark", "adapters": "adapters", "suno": "suno", "serp": "serp"}
_SMALL_WIDTH = 768


def export_voice(context: Context[BarkSettings], weights: Weights, folder: Path) -> list[Path]:
    base, prompt = Base(context.settings, context.progress), run_prompt(context)
    paths = []
    for name in context.settings.export_formats:
        context.progress.update(f"Exporting the voice ({name})")
        if name == "dataset":
            paths.append(write_dataset(context, folder / "dataset.zip"))
            continue
        target = folder / FOLDERS[name]
        target.mkdir()
        if name == "merged":
            _write_merged(base, weights, target, prompt)
        else:
            {"adapters": _write_adapters, "suno": _write_suno, "serp": _write_serp}[name](base, weights, target)
            for stage in STAGES:  # the caller loads only the first export again
                _stage_loader(context, target)(stage)
        paths.append(target)
    return [*paths, write_prompt(folder / PROMPT_FILE, prompt)]


def load_exported(context: Context[BarkSettings], paths: Sequence[Path]) -> BarkVoice:
    main = paths[0]
    if not main.is_dir():
        raise InputError(f"The export {main.name} has been removed. Export the voice again in the Listen tab.")
    prompt = read_prompt(main.with_name(PROMPT_FILE))
    if main.name != FOLDERS["merged"]:
        return build_voice(context, Base(context.settings, context.progress), _stage_loader(context, main), prompt)
    bark = load_whole(BarkModel, main, f"the exported Bark in {main.name}")
    models: dict[str, Any] = {
        stage: for_inference(getattr(bark, MODELS[stage].base_model_prefix), context.device) for stage in STAGES
    }
    limit = bark.generation_config.semantic_config["max_new_tokens"]
    vocabulary = BarkProcessor.from_pretrained(str(main)).tokenizer
    return BarkVoice(context, models, Codec(bark.codec_model, context.device), vocabulary, prompt, limit)


def _stage_loader(context: Context[BarkSettings], folder: Path) -> Callable[[str], Any]:
    if folder.name != FOLDERS["adapters"]:
        return Base(context.settings.model_copy(update={"base": str(folder)})).stage

    def adapted(stage: str) -> Any:
        model = Base(context.settings, context.progress).stage(stage)
        if (folder / stage).is_dir():
            return PeftModel.from_pretrained(model, str(folder / stage), torch_device="cpu").merge_and_unload()
        return model

    return adapted


def _write_merged(base: Base, weights: Weights, folder: Path, prompt: SpeechTokens) -> None:
    parts = {MODELS[stage].base_model_prefix: tuned_stage(base, stage, weights.get(stage)) for stage in STAGES}
    codec = base.codec().for_transformers()
    configs = {f"{name}_config": model.config for name, model in parts.items()}
    with torch.device("meta"):  # a shell for the parts, without a second set of weights
        bark = BarkModel(BarkConfig(codec_config=codec.config, **configs))
    for name, model in (parts | {"codec_model": codec}).items():
        setattr(bark, name, model)
    sampling = generation_settings(BarkOptions(), base.token_limit)
    bark.generation_config = GenerationConfig(sample_rate=SAMPLE_RATE, codebook_size=CODEBOOK_SIZE, **sampling)
    with quietly():
        bark.save_pretrained(folder)
        load_vocabulary(str(base.settings.text_tokenizer), base.progress).save_pretrained(folder)

    files = {}
    (folder / "speaker_embeddings").mkdir()
    for name, array in arrays_of(prompt, PROMPT_SUFFIX).items():
        files[name] = f"speaker_embeddings/{PRESET}_{name}.npy"
        np.save(folder / files[name], array)
    write_json(folder / "speaker_embeddings_path.json", {"repo_or_path": ".", PRESET: files})


def _write_adapters(base: Base, weights: Weights, folder: Path) -> None:
    settings = base.settings
    for stage, path in weights.items():
        tensors = {name.replace(".default.", "."): tensor for name, tensor in read_weights(path).items()}
        modules_to_save = embeddings_and_heads(stage) if settings.train_embeddings else None
        for name in modules_to_save or []:
            if name.startswith("lm_heads."):  # tied to the next codebook's table, and so saved only as that
                tensors[f"{name}.weight"] = tensors[f"input_embeds_layers.{int(name[-1]) + 1}.weight"].clone()
        origin = Path(str(settings.base)).name if Path(str(settings.base)).is_absolute() else settings.base
        config = lora_config(
            settings, modules_to_save=modules_to_save, base_model_name_or_path=origin, inference_mode=True
        )
        config.save_pretrained(str(folder / stage))
        tensors = {f"base_model.model.{name}": tensor for name, tensor in tensors.items()}
        save_file(tensors, folder / stage / "adapter_model.safetensors", {"format": "pt"})


def _write_suno(base: Base, weights: Weights, folder: Path) -> None:
    for stage in STAGES:
        model = tuned_stage(base, stage, weights.get(stage))
        content = {
            "model": suno_state(model.state_dict()),
            "model_args": suno_arguments(model.config),
            "best_val_loss": torch.tensor(torch.nan),  # suno's loader needs one, and only prints it
        }
        size = "_2" if model.config.hidden_size > _SMALL_WIDTH else ""
        torch.save(content, folder / f"{SUNO_NAMES[stage]}{size}.pt")


def _write_serp(base: Base, weights: Weights, folder: Path) -> None:
    for stage in STAGES:
        model = tuned_stage(base, stage, weights.get(stage))
        write_json(folder / f"{stage}_output" / "config.json", suno_arguments(model.config))
        torch.save(suno_state(model.state_dict()), folder / f"{stage}_output" / SERP_WEIGHTS)


def write_dataset(context: Context[BarkSettings], target: Path) -> Path:
    """The project's clips with their tokens, laid out as serp's training notebooks read them."""
    project, progress = context.project, context.progress
    clips = included_clips(project)
    tokenized = tokenize(project, BarkTokenizer(context), clips, progress)
    if not tokenized.examples:
        raise InputError("None of the clips suits Bark. The Tokenize tab says what is wrong with each.")
    if tokenized.skipped:
        progress.note(f"The dataset leaves out {count(len(tokenized.skipped), 'clip')} that Bark cannot use.")
    held_out = set(hold_out([example.clip for example in tokenized.examples], context.settings.seed)[1])
    lists = {"train.txt": "", "valid.txt": ""}
    with replacing(target) as partial, zipfile.ZipFile(partial, "w") as archive:
        for example in progress.each("Writing the dataset", tokenized.examples):
            clip, name = example.clip, f"clip-{example.clip.id:05d}"
            samples, rate = read_audio(project.path(clip.audio))
            audio, tokens = io.BytesIO(), io.BytesIO()
            soundfile.write(audio, to_pcm16(samples), rate, format="WAV")
            np.savez_compressed(tokens, allow_pickle=False, **arrays_of(speech_tokens(example.tokens())))
            archive.writestr(f"wavs/{name}.wav", audio.getvalue())
            archive.writestr(f"tokens/{name}.npz", tokens.getvalue())
            text = " ".join(str(clip.text).replace("|", " ").split())  # the format has no quoting
            lists["valid.txt" if clip in held_out else "train.txt"] += f"wavs/{name}.wav|{text}\n"
        for name, lines in lists.items():
            archive.writestr(name, lines)
    return target
