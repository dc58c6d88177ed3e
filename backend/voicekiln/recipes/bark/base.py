"""A starting Bark, in whichever format, from which the stages are loaded one at a time."""

from functools import cached_property
from pathlib import Path
from typing import Any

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
from voicekiln.progress import SILENT, Progress
from voicekiln.recipes.bark.sequences import COARSE_INFER, FINE_MASK, MAX_SEMANTIC, POSITIONS, SEMANTIC_INFER
from voicekiln.recipes.bark.settings import SMALL, BarkSettings
from voicekiln.recipes.bark.sources import is_transformers_folder, suno_files
from voicekiln.recipes.bark.suno import read_stage
from voicekiln.tokenizers.encodec import Codec, load_codec

MODELS = {"semantic": BarkSemanticModel, "coarse": BarkCoarseModel, "fine": BarkFineModel}
CONFIGS = {"semantic": BarkSemanticConfig, "coarse": BarkCoarseConfig, "fine": BarkFineConfig}
_HIGHEST_TOKEN = {"semantic": SEMANTIC_INFER, "coarse": COARSE_INFER, "fine": FINE_MASK}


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
