import io
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.recipes.bark.making import BARK, changed, clip_with_sound, clip_with_tokens, random_speech
from tests.recipes.bark.tiny import save_quantizer
from voicekiln.progress import SILENT
from voicekiln.recipes.bark.token_files import arrays_of, read_speech
from voicekiln.tokenizers.cache import tokenize


def tokenized(context, clips):
    return tokenize(context.project, BARK.tokenizer(context), clips, SILENT)


def test_a_clip_becomes_tokens_at_barks_rates_and_can_be_heard_again(context):
    clip, tokenizer = clip_with_sound(context.project, 9, seconds=2.0, text="Hi  there"), BARK.tokenizer(context)
    tokens = tokenize(context.project, tokenizer, [clip], SILENT).examples[0].tokens()
    assert not {"codec", "encoder"} & set(vars(tokenizer))
    assert (tokens["semantic"].shape, tokens["codes"].shape) == ((99,), (8, 150))
    assert len(set(tokens["semantic"])) > 5 and len(set(tokens["codes"][7])) > 5

    preview = tokenizer.preview(clip, tokens)
    assert preview.text["Word pieces"] == "H ##i t ##h ##e ##r ##e"
    assert (len(preview.decoded.samples), preview.decoded.rate) == (48_000, 24_000)


def test_tokens_are_kept_by_the_models_content_and_not_their_place(context, tmp_path):
    clips = [clip_with_sound(context.project, 9)]
    assert tokenized(context, clips).newly_encoded == 1
    moved = shutil.copy(context.settings.quantizer, tmp_path / "moved.pth")
    assert tokenized(changed(context, quantizer=str(moved), lora_rank=5), clips).newly_encoded == 0
    assert tokenized(changed(context, quantizer=str(save_quantizer(moved, 1))), clips).newly_encoded == 1


def test_tokens_that_came_with_a_dataset_need_no_model(context):
    context = changed(context, codec="/nowhere/codec", hubert="/nowhere/hubert", quantizer="/nowhere/q.pth")
    example = tokenized(context, context.clips).examples[0]
    assert np.array_equal(example.tokens()["codes"], random_speech(30, 0).codes)
    preview = BARK.tokenizer(context).preview(example.clip, example.tokens())
    assert preview.decoded is None and "does not exist" in preview.text["Why there is nothing to hear"]


def test_each_clip_that_bark_cannot_use_is_explained(context):
    project, good = context.project, context.clips[0]
    project.path("2.npz").write_bytes(b"PK")
    reasons = {
        replace(good, seconds=15.13): "Split it",
        replace(good, seconds=0.1): "too short",
        replace(good, text="a " * 257): "257 word pieces",
        replace(good, text="😀"): "no text",
        replace(good, extras={}): "is missing",
        replace(clip_with_tokens(project, 7, random_speech(768)), seconds=5): "longer",
        context.clips[2]: "damaged",
    }
    result = tokenized(context, [*reasons, replace(good, seconds=15.12, text="a " * 256)])
    assert len(result.examples) == 1
    assert [reasons[clip] in reason for clip, reason in result.skipped] == [True] * len(reasons)


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda a: {"semantic": a["semantic"]}, "no fine"),
        (lambda a: a | {"fine": a["fine"].T}, "eight codebooks"),
        (lambda a: a | {"semantic": a["semantic"] + 10_000}, "not Bark's tokens"),
        (lambda a: a | {"fine": a["fine"] / 2}, "not Bark's tokens"),
        (lambda a: a | {"fine": a["fine"][:, :100]}, "different durations"),
        (lambda a: a | {"fine": np.array([{}])}, "plain arrays"),
        (lambda a: a | {"fine": np.zeros((8, 400_000), np.int64)}, "too large"),
    ],
)
def test_a_wrong_token_file_is_named_as_such(tmp_path, change, problem):
    np.savez_compressed(tmp_path / "a.npz", **change(arrays_of(random_speech(100))))
    with pytest.raises(ValueError, match=problem):
        read_speech(tmp_path / "a.npz")


def test_token_files_read_the_same_in_any_integer_type_and_with_a_batch_axis(tmp_path):
    speech = random_speech(100)
    np.savez(tmp_path / "a.npz", **{k: v.astype(np.uint16)[None] for k, v in arrays_of(speech, "_prompt").items()})
    read = read_speech(tmp_path / "a.npz")
    assert read.codes.dtype == np.int64 and np.array_equal(read.coarse(), speech.coarse())


@settings(derandomize=True, max_examples=300, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.integers(0, 10_000), st.binary(min_size=1, max_size=4), st.booleans())
def test_a_damaged_token_file_reads_unchanged_or_is_explained(tmp_path, position, damage, cut):
    speech, file = random_speech(6), io.BytesIO()
    np.savez(file, **arrays_of(speech))
    whole = file.getvalue()
    position %= len(whole)
    (tmp_path / "a.npz").write_bytes(whole[:position] + damage + (b"" if cut else whole[position + len(damage) :]))
    try:
        read = read_speech(tmp_path / "a.npz")
    except ValueError as problem:
        assert str(problem).startswith(("is ", "has ", "does ", "holds "))
    else:
        assert np.array_equal(read.codes, speech.codes) and np.array_equal(read.semantic, speech.semantic)
