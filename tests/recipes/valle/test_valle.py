from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.recipes.codec_models.making import BRIEF, batch_of, heard, task_of
from tests.support.training import go_on, train_here
from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.errors import InputError
from voicekiln.recipes.codec_models.network import PAD
from voicekiln.recipes.valle import voice as valle_voice
from voicekiln.recipes.valle.network import PROMPT, RESPONSE, SEPARATOR, collate_rows, row
from voicekiln.recipes.valle.tokens import TextFrontend
from voicekiln.recipes.valle.voice import CUT_OFF
from voicekiln.runs.plan import Request, plan_run
from voicekiln.speaking.client import SynthesisClient
from voicekiln.speaking.voices import NamedVoice

DRAW = np.random.default_rng(0)
TEXT, PROMPT_CODES, CODES = np.arange(5), DRAW.integers(16, size=(4, 3)), DRAW.integers(16, size=(12, 3))


@pytest.fixture
def untrained(stocked_project, tiny_settings):
    return lambda stage, **more: task_of(stocked_project, "valle", tiny_settings("valle"), stage, **more)


def logits(task, codes=CODES, level=0, text=TEXT, prompt=PROMPT_CODES):
    return task.network(collate_rows([row(text, prompt, codes, level)]))[0]


def test_the_first_code_and_stop_are_trained_and_the_prompt_is_not():
    text, prompt, codes = np.array([7]), np.array([[1, 2, 3]]), np.array([[4, 5, 6], [8, 9, 10]])
    ar, nar = row(text, prompt, codes, 0, stop=16), row(text, prompt, codes, 2)
    assert ar.symbols.tolist() == [7, SEPARATOR, PROMPT, SEPARATOR, RESPONSE, RESPONSE]
    assert ar.targets.tolist() == [PAD] * 3 + [4, 8, 16]
    assert ar.codes[[2, 4]].tolist() == [[1, 2, 3], [4, PAD, PAD]]
    assert nar.targets.tolist() == [PAD] * 4 + [6, 10] and nar.codes[5].tolist() == [8, 9, PAD]


def test_a_later_code_leaves_earlier_logits_alone(untrained):
    (task, _), changed = untrained("ar"), CODES.copy()
    changed[-4, 0] ^= 1
    differences = (logits(task) - logits(task, changed)).abs().amax(dim=1)
    assert differences[:-4].max() == 0 and differences[-4:].min() > 0


def test_cached_decoding_equals_uncached(untrained, monkeypatch):
    (task, _), seen = untrained("ar"), []
    monkeypatch.setattr(
        valle_voice, "sample_logits", lambda logits, *_: seen.append(logits[:16]) or CODES[len(seen) - 1, 0]
    )
    codes, stopped = valle_voice.generate_ar(task.network, TEXT, PROMPT_CODES, len(CODES), 1, DRAW)
    assert np.array_equal(codes, CODES[:, :1]) and not stopped
    torch.testing.assert_close(torch.stack(seen), logits(task)[-len(CODES) - 1 : -1, :16])


def test_the_nar_model_sees_the_whole_of_the_lower_levels_and_no_others(untrained):
    task, _ = untrained("nar")
    for level, matters in [(0, True), (1, False), (2, False)]:
        changed = CODES.copy()
        changed[-1, level] ^= 1
        assert torch.equal(logits(task, level=1)[-len(CODES)], logits(task, changed, 1)[-len(CODES)]) != matters


@pytest.mark.parametrize("stage", ["ar", "nar"])
def test_padding_changes_nothing(untrained, stage):
    task, examples = untrained(stage)
    short, *_, long = sorted(examples, key=lambda example: example.clip.seconds)
    alone, together = task.network(batch_of(task, [short]))[0], task.network(batch_of(task, [short, long]))[0]
    assert len(together) > len(alone)
    torch.testing.assert_close(together[: len(alone)], alone)


def test_prompts_come_from_the_speakers_other_clips(untrained):
    task, examples = untrained("ar", changed=lambda clip: replace(clip, speaker=f"speaker {clip.id // 2}"))
    lonely = 0
    for example in examples:
        others = [each for each in examples if each.clip.speaker == example.clip.speaker and each != example]
        prompt = task.prompt_for(example, DRAW).astype(np.int16)
        lonely += not others
        assert (
            len(prompt) >= 10 and prompt.tobytes() in others[0].tokens()["codes"].tobytes()
            if others
            else not len(prompt)
        )
    assert lonely and task(batch_of(task, examples), None).objective.isfinite()


def test_overfitted_it_gives_each_text_its_own_codes_and_stops(untrained):
    task, examples = untrained("ar")
    clips = [(tokens["text"], tokens["codes"][:25]) for tokens in (example.tokens() for example in examples[:4])]
    batch = collate_rows([row(text, PROMPT_CODES, codes, 0, stop=16) for text, codes in clips])
    optimizer = torch.optim.Adam(task.parameters(), 2e-3)
    for _ in range(80):
        optimizer.zero_grad()
        task(batch, None).objective.backward()
        optimizer.step()
    for text, codes in clips:
        made, stopped = valle_voice.generate_ar(task.network, text, PROMPT_CODES, 50, 0, DRAW)
        assert stopped and np.array_equal(made, codes[:, :1])


def test_an_export_speaks_as_any_of_its_speakers(stocked_project, tiny_settings):
    plan = plan_run(stocked_project, Request("valle", tiny_settings("valle") | BRIEF | {"text_units": "characters"}))
    train = [replace(clip, speaker="Ann" if n % 3 else "Bob") for n, clip in enumerate(plan.snapshot["train"])]
    voice = NamedVoice(go_on(replace(plan, snapshot=plan.snapshot | {"train": train}).record()), "export").load()
    read = []
    voice.ar.register_forward_pre_hook(lambda _, inputs: read.append(inputs[0]["codes"].numpy()))
    for name in ("", "Ann", "Bob"):
        heard("valle", voice, speaker=name)
    usual, ann, bob = (codes for codes in read if codes.shape[1] > 1)
    assert np.array_equal(usual, ann) and not np.array_equal(ann, bob)
    with pytest.raises(InputError, match='Did you mean "Bob"'):
        heard("valle", voice, speaker="bob")
    with pytest.raises(InputError, match="nothing in this text"):
        voice.speak("... !", SynthesisOptions())


def test_text_is_read_as_phonemes_or_characters():
    phonemes, characters = TextFrontend("phonemes", "en"), TextFrontend("characters", "tlh")
    assert phonemes.to_text(phonemes.symbols("Go. Go!")) == "ɡˈoʊ. ɡˈoʊ!"
    assert characters.to_text(characters.symbols(" Gru\u0308ß\n dich ")) == "grüß dich"
    assert not len(phonemes.symbols("Привет")) and not len(characters.symbols("?!"))
    with pytest.raises(InputError, match='text_units to "characters"'):
        TextFrontend("phonemes", "tlh")


def test_a_sentence_that_is_cut_off_is_warned_of_also_when_played_again(stocked_project, tiny_settings):
    run = train_here(stocked_project, "valle", tiny_settings("valle") | BRIEF | {"learning_rate": 0})
    synthesis = SynthesisOptions(
        seed=1, options={"ar_temperature": 0, "longest_seconds": 1}
    )  # untrained, it repeats itself
    with closing(SynthesisClient()) as speaker:
        takes = [speaker.say(NamedVoice(run, "base"), "Hello there.", synthesis) for _ in range(2)]
    assert [take.warning for take in takes] == [CUT_OFF] * 2
