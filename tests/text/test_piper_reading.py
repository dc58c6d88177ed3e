from dataclasses import replace

import pytest

from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.contract.registry import get_recipe
from voicekiln.errors import InputError
from voicekiln.runs.plan import Request, plan_run

PIPER = get_recipe("piper")


def context_for(project, settings):
    return PIPER.with_resolved_settings(plan_run(project, Request("piper", settings)).context())


def test_transcripts_are_normalized_unless_the_run_predates_that(stocked_project, tiny_settings):
    new, old = (context_for(stocked_project, tiny_settings() | {"normalize_text": on}) for on in (True, False))

    def ids(context, text):
        return PIPER.tokenizer(context).encode(replace(context.clips[0], text=text))["ids"].tolist()

    assert ids(new, "[ha] $5...") == ids(old, "5 dollars.") != ids(old, "[ha] $5...")
    assert PIPER.tokenizer(new).identity != PIPER.tokenizer(old).identity


def test_a_foreign_word_is_skipped_and_a_foreign_text_refused(stocked_project, tiny_settings):
    voice = PIPER.voice(context_for(stocked_project, tiny_settings()), {})

    def length(text):
        return len(voice.speak(text, SynthesisOptions(variation=0)).samples)

    assert length("Say Здравствуйте") == length("你好 Say [laughs]") == length("Say")
    with pytest.raises(InputError, match="Cyrillic script"):
        length("Здравствуйте")
