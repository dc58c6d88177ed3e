"""A starting Bark, from which the stages are loaded one at a time: in transformers' layout, or suno's and serp's."""

import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from transformers import (
    BarkCoarseConfig,
    BarkCoarseModel,
    BarkFineConfig,
    BarkFineModel,
    BarkSemanticConfig,
    BarkSemanticModel,
)

from voicekiln.errors import InputError
from voicekiln.files import read_json
from voicekiln.hub import fetch_model
from voicekiln.pretrained.loading import load_whole
from voicekiln.pretrained.pickles import load_pickled, tensors_in
from voicekiln.progress import SILENT, Progress
from voicekiln.recipes.bark.sequences import COARSE_INFER, FINE_MASK, MAX_SEMANTIC, POSITIONS, SEMANTIC_INFER
from voicekiln.recipes.bark.settings import SMALL, BarkSettings
from voicekiln.recipes.bark.sources import is_transformers_folder, suno_files
from voicekiln.tokenizers.encodec import Codec, load_codec

MODELS = {"semantic": BarkSemanticModel, "coarse": BarkCoarseModel, "fine": BarkFineModel}
CONFIGS = {"semantic": BarkSemanticConfig, "coarse": BarkCoarseConfig, "fine": BarkFineConfig}
_HIGHEST_TOKEN = {"semantic": SEMANTIC_INFER, "coarse": COARSE_INFER, "fine": FINE_MASK}
_NAMES = [  # suno's, transformers'
    ("transformer.wte.", "input_embeds_layer."),
    ("transformer.wtes.", "input_embeds_layers."),
    ("transformer.wpe.", "position_embeds_layer."),
    ("transformer.ln_f.", "layernorm_final."),
    ("transformer.h.", "layers."),
    (".ln_1.", ".layernorm_1."),
    (".ln_2.", ".layernorm_2."),
    (".attn.c_attn.", ".attn.att_proj."),
    (".attn.c_proj.", ".attn.out_proj."),
    (".mlp.c_fc.", ".mlp.in_proj."),
    (".mlp.c_proj.", ".mlp.out_proj."),
]
_ARGUMENTS = {
    "block_size": "block_size",
    "input_vocab_size": "input_vocab_size",
    "output_vocab_size": "output_vocab_size",
    "n_layer": "num_layers",
    "n_head": "num_heads",
    "n_embd": "hidden_size",
    "dropout": "dropout",
    "bias": "bias",
    "n_codes_total": "n_codes_total",
    "n_codes_given": "n_codes_given",
}
# The causal mask is no weight. serp leaves its LoRA's tensors in the file after merging them.
_LEFT_OVER = re.compile(r"\.attn\.bias$|\.lora_(left|right)_weight$")


class Base:
    def __init__(self, settings: BarkSettings, progress: Progress = SILENT) -> None:
        self.settings, self.progress = settings, progress
        self.files = suno_files(str(settings.base))
        self.folder_source = settings.fill_from if self.files else str(settings.base)

    @cached_property
    def folder(self) -> Path:
        """The transformers folder with the stages that are not in `files`."""
        folder = fetch_model(self.folder_source, self.progress)
        if not is_transformers_folder(folder):
            raise InputError(f"{self.folder_source} is not a Bark in transformers' format. Try {SMALL}.")
        return folder

    def stage(self, stage: str, **options: Any) -> Any:
        source = self.files.get(stage, self.folder_source)
        what = f"Bark's {stage} model in {source}"
        options["optional"] = (".attn.bias",)  # the causal mask, which transformers makes anew
        if stage in self.files:
            values, state = read_stage(self.files[stage])
            try:
                config = CONFIGS[stage](**values)
            except Exception as error:  # huggingface_hub's validation errors derive from Exception alone
                raise InputError(f"The sizes given for {what} are not valid. Copy its files again.") from error
            model = load_whole(MODELS[stage], None, what, config=config, state_dict=state, **options)
        else:
            model = load_whole(MODELS[stage], self.folder, what, **options)
        if model.config.input_vocab_size <= _HIGHEST_TOKEN[stage] or model.config.block_size < POSITIONS:
            raise InputError(
                f"{source} does not hold a {stage} model of Bark's. Check that the files were not renamed."
            )
        return model

    def codec(self, device: str = "cpu") -> Codec:
        """A transformers Bark has its own, which saves a download."""
        source = self.settings.codec if self.files else self.folder
        return load_codec(str(source), device, self.progress)

    @cached_property
    def token_limit(self) -> int:
        """The most semantic tokens in a sentence, which a transformers folder may set lower."""
        if "semantic" in self.files:
            return MAX_SEMANTIC + 1
        try:
            stated = int(read_json(self.folder / "generation_config.json")["semantic_config"]["max_new_tokens"])
        except (OSError, ValueError, KeyError, TypeError):
            stated = MAX_SEMANTIC + 1
        return min(stated, MAX_SEMANTIC + 1)


def read_stage(path: Path) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    """(transformers' configuration, its state dictionary) from suno's .pt or serp's pytorch_model.bin."""
    content = load_pickled(path)
    try:
        arguments = dict(content.get("model_args") or read_json(path.with_name("config.json")))
        if "vocab_size" in arguments:
            arguments = dict.fromkeys(("input_vocab_size", "output_vocab_size"), arguments["vocab_size"]) | arguments
        config = {ours: arguments[theirs] for theirs, ours in _ARGUMENTS.items() if theirs in arguments}
        # Required, since the weights would also fit a default number of heads, or fewer layers.
        config |= {"num_heads": arguments["n_head"], "num_layers": arguments["n_layer"]}
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise InputError(
            f"{path} does not say what size of model it holds. Put the config.json that came with it beside it."
        ) from error
    state = {}
    for name, tensor in tensors_in(content.get("model", content)).items():
        name = re.sub(r"^(lm_head|lm_heads\.\d+)\.0\.weight$", r"\1.weight", name.removeprefix("_orig_mod."))
        for theirs, ours in _NAMES:
            name = name.replace(theirs, ours)
        if not _LEFT_OVER.search(name):
            state[name] = tensor
    return config, state


def suno_arguments(config: Any) -> dict[str, Any]:
    return {theirs: getattr(config, ours) for theirs, ours in _ARGUMENTS.items() if hasattr(config, ours)}


def suno_state(state: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    renamed = {}
    for name, tensor in state.items():
        for theirs, ours in _NAMES:
            name = name.replace(ours, theirs) if ours.startswith(".") or name.startswith(ours) else name
        if not _LEFT_OVER.search(name):
            renamed[name] = tensor
    return renamed
