"""Tokenizing ahead of a run, to see what a recipe makes of the clips. Training finds the same cache."""

import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any

from voicekiln.audio.encode import write_audio
from voicekiln.contract.recipe import Context
from voicekiln.contract.registry import get_recipe
from voicekiln.dataset.clips import Clip, included_clips
from voicekiln.errors import InputError, suggestion
from voicekiln.files import read_json, write_json
from voicekiln.progress import Progress
from voicekiln.project.project import Project
from voicekiln.runs.plan import Plan, Request, clips_differ, plan_run, why_unwanted
from voicekiln.runs.records import data_fingerprint
from voicekiln.tokenizers.cache import Example, Tokenizer, clip_key, tokenize
from voicekiln.validation import checked

NOT_IN_RUN = "It is not among this run's training or held-out clips."
PREVIEW_AHEAD_S = 3.0  # enough for every clip's phonemes, and for a few decodings by a neural codec


@dataclass(frozen=True)
class Summary:
    """The last tokenizing for one recipe."""

    recipe: str
    values: dict[str, Any]  # the settings that it was asked for
    settings: dict[str, Any]  # all of them, with the choices made
    identity: str
    data: str
    tokenized: int
    seconds: float
    skipped: list[tuple[int, str]]  # a clip's id, and the reason
    language: str

    def is_current(self, project: Project) -> bool:
        return not clips_differ(project, self.data)


def last_summary(project: Project, recipe_name: str) -> Summary | None:
    stored = project.get_value(f"tokenized:{recipe_name}")
    return Summary(**stored) if stored else None


def stored_preview(project: Project, summary: Summary, clip: Clip) -> dict[str, Any] | None:
    """A `Preview` as JSON, with "audio", a path or None, for its sound. None until `preview_clip` has run."""
    return _previews(project, summary.identity).get(clip_key(clip))


def find_clip(project: Project, clip_id: int) -> Clip:
    for clip in included_clips(project):
        if clip.id == clip_id:
            return clip
    raise InputError("That clip has been edited or left out since. Choose another one.")


def tokenize_clips(project: Project, progress: Progress, recipe_name: str, values: dict[str, Any]) -> dict[str, Any]:
    plan, clips = plan_run(project, Request(recipe_name, values)), included_clips(project)
    context = _decided(plan, progress)
    recipe = get_recipe(recipe_name)
    tokenizer = recipe.tokenizer(context)
    wanted = plan.snapshot["train"] + plan.snapshot["validation"]
    result = tokenize(project, tokenizer, wanted, progress)

    order = {clip.id: position for position, clip in enumerate(clips)}
    examples = sorted(result.examples, key=lambda example: order.get(example.clip.id, len(order)))
    _store_previews(project, tokenizer, progress.each("Making previews", examples))
    ids = {clip.id for clip in wanted}
    unwanted = [clip for clip in clips if clip.id not in ids]
    skipped = [(clip, why_unwanted(clip, plan.settings, recipe.needs_text) or NOT_IN_RUN) for clip in unwanted]
    skipped += result.skipped
    summary = Summary(
        recipe=recipe_name,
        values=values,
        settings=context.settings.model_dump(mode="json"),
        identity=tokenizer.identity,
        data=data_fingerprint(clips),
        tokenized=len(examples),
        seconds=sum(example.clip.seconds for example in examples),
        skipped=[(clip.id, reason) for clip, reason in skipped],
        language=plan.language,
    )
    project.set_value(f"tokenized:{recipe_name}", asdict(summary))
    return {"tokenized": len(examples), "newly_encoded": result.newly_encoded, "skipped": len(skipped)}


def preview_clip(project: Project, progress: Progress, recipe_name: str, clip_id: int) -> dict[str, Any]:
    summary, recipe = last_summary(project, recipe_name), get_recipe(recipe_name)
    if summary is None:
        raise InputError("There are no tokens to show yet. Press Tokenize first.")
    context = plan_run(project, Request(recipe_name, summary.values)).context(progress)
    tokenizer = recipe.tokenizer(replace(context, settings=checked(recipe.settings, summary.settings, "setting")))
    if tokenizer.identity != summary.identity:
        raise InputError("The tokenizer has changed since these clips were tokenized. Press Tokenize again.")
    result = tokenize(project, tokenizer, [find_clip(project, clip_id)], progress)
    if result.skipped:
        raise InputError(f"This clip has no tokens: {result.skipped[0][1]}")
    progress.update("Making the preview")
    _store_previews(project, tokenizer, result.examples)
    return {}


def run_action(
    project: Project, progress: Progress, recipe_name: str, values: dict[str, Any], action: str, clip_id: int
) -> dict[str, Any]:
    actions = get_recipe(recipe_name).actions
    if action not in actions:
        raise InputError(f'Unknown action "{action}". {suggestion(action, actions)}')
    clip = find_clip(project, clip_id)
    files = actions[action].run(_decided(plan_run(project, Request(recipe_name, values)), progress), clip)
    return {"files": [project.relative(file) for file in files]}


def _decided(plan: Plan, progress: Progress) -> Context[Any]:
    from voicekiln.devices import choose_device  # imports torch, and the page imports this module

    context = plan.context(progress, choose_device(plan.settings.device))
    return get_recipe(plan.request.recipe).with_resolved_settings(context)


def _previews(project: Project, identity: str) -> dict[str, Any]:
    try:
        return read_json(project.path(f"tokens/{identity}/previews.json"))
    except (OSError, ValueError):
        return {}


def _store_previews(project: Project, tokenizer: Tokenizer, examples: Iterable[Example]) -> None:
    """The first example's, and as many more as are quick."""
    previews, folder = _previews(project, tokenizer.identity), f"tokens/{tokenizer.identity}"
    deadline = None
    try:
        for example in examples:
            if deadline and time.monotonic() > deadline:
                break
            if (key := clip_key(example.clip)) not in previews:
                preview = tokenizer.preview(example.clip, example.tokens())
                audio = f"{folder}/previews/{key}.wav" if preview.decoded else None
                if audio and preview.decoded:
                    write_audio(project.path(audio), *preview.decoded)
                overlay = preview.overlay and asdict(preview.overlay)
                previews[key] = {"text": preview.text, "audio": audio, "caption": preview.caption, "overlay": overlay}
            deadline = deadline or time.monotonic() + PREVIEW_AHEAD_S
    finally:
        tokenizer.release()
    write_json(project.path(f"{folder}/previews.json"), previews)
