"""From a run's clips to the stages that the loop trains."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from voicekiln import wording
from voicekiln.contract.recipe import Context, Recipe, Weights
from voicekiln.contract.task import Task
from voicekiln.dataset.clips import Clip
from voicekiln.errors import ClipsError
from voicekiln.progress import SILENT, Progress
from voicekiln.tokenizers.cache import Example, tokenize
from voicekiln.training.stage import Stage

FIRST_SECONDS = 90  # of speech, from which a first version is made
LEAST_PARTS = 4  # of that length. With fewer, the wait for them all is hardly longer than loading the model twice
MOST_FIRST_SKIPPED = 0.2  # more is a sign of wrong texts, which all of the clips must decide


@dataclass(frozen=True)
class TokenizedSplits:
    recipe: Recipe[Any]
    context: Context[Any]
    training: Sequence[Example]
    validation: Sequence[Example]

    @classmethod
    def tokenized(
        cls, recipe: Recipe[Any], context: Context[Any], snapshot: dict[str, list[Clip]], *, accepted: bool = False
    ) -> "TokenizedSplits":
        progress, clips = context.progress, snapshot["train"] + snapshot["validation"]
        tokens = tokenize(context.project, recipe.tokenizer(context), clips, progress)
        training, validation = _split(tokens.examples, snapshot["validation"])
        if tokens.skipped:
            clip, reason = tokens.skipped[0]
            first = f'The first is "{(clip.text or Path(clip.audio).name)[:60]}": {reason}'
            if not training:
                raise ClipsError(f"{recipe.title} can train on none of the clips. {first}")
            if 2 * tokens.mismatched > len(clips) and not accepted:  # the rest are then likely to be wrong too
                raise ClipsError(
                    f"The texts of {tokens.mismatched} of {len(clips)} clips do not fit their sound. In the Dataset "
                    f"tab, check the language, and correct or exclude those that the Tokenize tab lists. {first}"
                )
            skipped = wording.count(len(tokens.skipped), "clip")
            progress.note(
                f"{skipped} of {len(clips)} cannot be used; the Tokenize tab lists them. {first}", warning=True
            )
        if not validation:
            progress.note(
                "No clip could be held out, so nothing shows whether the model really improves.", warning=True
            )
        return cls(recipe, context, training, validation)

    @classmethod
    def of_first_clips(
        cls, recipe: Recipe[Any], context: Context[Any], snapshot: dict[str, list[Clip]]
    ) -> "TokenizedSplits | None":
        """A sample from all through the recordings, or None where the whole would be ready about as soon.

        It is repeated to the length of the whole, so that the schedule and the forecast are the whole run's.
        """
        parts, held_out = int(sum(clip.seconds for clip in snapshot["train"]) / FIRST_SECONDS), snapshot["validation"]
        if parts < LEAST_PARTS:
            return None
        clips = snapshot["train"][::parts] + held_out
        tokens = tokenize(context.project, recipe.tokenizer(context), clips, context.progress)
        training, validation = _split(tokens.examples, held_out)
        if not training or not tokens.newly_encoded or len(tokens.skipped) > MOST_FIRST_SKIPPED * len(clips):
            return None
        return cls(recipe, context, training * parts, validation)

    def stage(self, name: str, earlier: Weights) -> Stage:
        context = replace(self.context, progress=SILENT, earlier=earlier)
        make_task = partial(_make_task, self.recipe, context, name, self.training)
        return Stage(name, context.settings, context.device, self.training, self.validation, make_task)


def _split(examples: Sequence[Example], held_out: Sequence[Clip]) -> tuple[list[Example], list[Example]]:
    kept = set(held_out)
    return [each for each in examples if each.clip not in kept], [each for each in examples if each.clip in kept]


def _make_task(
    recipe: Recipe[Any], context: Context[Any], stage: str, examples: Sequence[Example], progress: Progress
) -> Task:
    progress.update("Loading the model")
    return recipe.task(replace(context, progress=progress), stage, examples)
