import math
import zipfile

import numpy as np
import pytest
import torch
from transformers import BertConfig, BertModel

from tests.recipes.bark.tiny import save_hubert
from tests.recipes.codec_models.making import BRIEF, SOUND, batch_of, heard, task_of
from tests.support.recordings import RATE, SENTENCES, hum
from tests.support.training import last_weights, new_run, train_here
from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.dataset.clips import included_clips
from voicekiln.dataset.editor.ljspeech import export_dataset
from voicekiln.dataset.import_options import ImportChoices
from voicekiln.dataset.ingest.prepare import prepare
from voicekiln.errors import InputError
from voicekiln.progress import SILENT
from voicekiln.recipes.codec_models.network import PAD, pad_batch
from voicekiln.recipes.soundstorm.settings import STYLE_SHAPES
from voicekiln.recipes.soundstorm.style import CHANNELS, QUERIES, StyleModule
from voicekiln.recipes.soundstorm.task import mask_codes
from voicekiln.recipes.soundstorm.tokens import measured_phrases, style_features, tertiles
from voicekiln.recipes.soundstorm.voice import ParallelDecoder
from voicekiln.runs.history import curve
from voicekiln.speaking.voices import NamedVoice

MASK = 16


@pytest.fixture
def untrained(stocked_project, tiny_settings):
    return lambda **settings: task_of(stocked_project, "soundstorm", tiny_settings("soundstorm") | settings)


def write_descriptions(recordings, description):
    rows = (f"wavs/clip{index:02d}.wav;{text};{description(index)}\n" for index, text in enumerate(SENTENCES))
    (recordings / "metadata.csv").write_text("file;text;Style prompt\n" + "".join(rows))
    return [(recordings, ImportChoices())]


def test_masks_are_states_that_decoding_passes_through():
    codes, levels, prompted = np.random.default_rng(0).integers(MASK, size=(20, 4)), set(), 0
    for seed in range(200):
        row = mask_codes(codes, MASK, 0.5, np.random.default_rng(seed))
        hidden, (level,) = row["codes"] == MASK, row["levels"]
        assert np.array_equal(row["codes"][~hidden], codes[~hidden]) and not hidden[:, :level].any()
        assert hidden[:, level].any() and np.array_equal(
            row["targets"], np.where(hidden[:, level], codes[:, level], PAD)
        )
        if level < 3:
            begins = hidden[:, -1].argmax()
            assert hidden[begins:, level + 1 :].all() and not hidden[:begins].any()
            prompted += begins > 0
        levels.add(level)
    assert levels == {0, 1, 2, 3} and 50 < prompted < 120


def test_padding_changes_nothing(untrained):
    task, examples = untrained()
    short, *_, long = sorted(examples, key=lambda example: example.clip.seconds)
    batches = [batch_of(task, each) for each in ([short], [long], [short, long])]
    assert all(batches[0][name].shape[1] < batches[1][name].shape[1] for name in ("codes", "features"))
    sums = [{name: task.loss_denominator(b) * value for name, value in task(b, None).metrics.items()} for b in batches]
    for name in ("token_loss", "style_loss"):
        torch.testing.assert_close(sums[0][name] + sums[1][name], sums[2][name])


def test_decoding_keeps_the_most_confident_codes_on_a_cosine_schedule(untrained):
    (task, examples), calls = untrained(), []
    tokens = examples[0].tokens()
    task.network.register_forward_hook(lambda _, inputs, logits: calls.append((inputs[0][0].numpy(), logits[0])))
    decoder = ParallelDecoder(task.network, 65, rounds=4, temperature=0, rng=np.random.default_rng(0))
    codes = decoder.decode_window(tokens["codes"][:10], tokens["semantic"][:50], decoder.style())
    assert np.array_equal(codes[:10], tokens["codes"][:10]) and codes.max() < MASK
    schedule = [math.floor(40 * math.cos(math.pi * done / 8)) for done in range(4)]
    assert [(shown[:, 0] == MASK).sum() for shown, _ in calls] == [*schedule, 0, 0]
    assert all(np.array_equal(shown[shown != MASK], codes[shown != MASK]) for shown, _ in calls)
    confidence, waiting = calls[0][1].softmax(dim=1).amax(dim=1)[10:], calls[1][0][10:, 0] == MASK
    assert confidence[waiting].max() <= confidence[~waiting].min()


def test_each_loss_trains_its_own_part_with_its_weight(untrained):
    task, examples = untrained(token_loss_weight=0.5, style_loss_weight=3, style_dropout=0)
    losses = task(batch_of(task, examples[:3]), None)
    torch.testing.assert_close(losses.objective, 0.5 * losses.metrics["token_loss"] + 3 * losses.metrics["style_loss"])
    style = task.network.style
    parts = [task.network.style_in.weight, style.features_in.weight, style.reader.table.weight]
    for name, expected in [("token_loss", [True, True, False]), ("style_loss", [False, False, True])]:
        gradients = torch.autograd.grad(losses.metrics[name], parts, allow_unused=True, retain_graph=True)
        assert [each is not None and bool(each.any()) for each in gradients] == expected
    optimized = [id(each) for groups in task.optimizers().values() for group in groups for each in group.parameters]
    assert sorted(optimized) == sorted(map(id, task.parameters()))


def test_the_diffusion_learns_to_draw_the_described_style():
    torch.manual_seed(0)
    module = StyleModule(STYLE_SHAPES["tiny"], None, SILENT)
    styles, words = torch.randn(2, QUERIES, CHANNELS), pad_batch([module.words("a loud voice"), module.words("quiet")])
    optimizer = torch.optim.Adam(module.parameters(), 2e-3, fused=True)
    for _ in range(150):
        optimizer.zero_grad()
        module.losses(styles, words, torch.rand(2, 8), torch.randn(2, 8, QUERIES, CHANNELS)).mean().backward()
        optimizer.step()
    drawn = module.sample_styles(words, torch.randn_like(styles))
    assert (drawn - styles).abs().mean() < 0.3 * (drawn - styles.flip(0)).abs().mean()


def test_descriptions_are_measured_against_the_other_clips():
    def features(pitch, frames_per_token, gain):
        return style_features(Audio(gain * hum(1, pitch), RATE), np.arange(50)[:, None] // frames_per_token)

    clips = [features(120, 1, 0.5), features(160, 8, 1), features(240, 3, 0.1)]
    assert [", ".join(measured_phrases(each, tertiles(clips))) for each in clips] == [
        "low pitch, fast pace, moderate voice",
        "medium pitch, slow pace, loud voice",
        "high pitch, steady pace, quiet voice",
    ]


def test_a_column_of_descriptions_is_imported_followed_and_exported(library, project, recordings, tmp_path):
    def descriptions(project):
        return [clip.extras.get("description") for clip in included_clips(project)]

    prepare(project, write_descriptions(recordings, lambda index: "cross"), SILENT)
    assert descriptions(project) == ["cross"] * 12
    prepare(project, write_descriptions(recordings, lambda index: "müde" if index else ""), SILENT)
    assert descriptions(project) == [None] + ["müde"] * 11
    zipfile.ZipFile(project.path(export_dataset(project)["file"])).extractall(tmp_path / "again")
    prepare(again := library.create("again"), [(tmp_path / "again", ImportChoices())], SILENT)
    assert descriptions(again) == descriptions(project)


def test_a_voice_follows_the_datas_descriptions_and_any_length_of_recording(project, recordings, tiny_settings):
    prepare(project, write_descriptions(recordings, lambda index: "sleepy" if index % 2 else "very cross"), SILENT)
    run = train_here(project, "soundstorm", tiny_settings("soundstorm") | BRIEF | {"second_layer": 2})
    assert all(curve(run, "main", f"train/{name}")[1] for name in ("token_loss", "style_loss", "accuracy"))
    voice = NamedVoice(run, "export").load()
    assert voice.bundle.semantic(SOUND, 75).shape == (75, 2) and len(voice.network.streams) == 2
    plain, described = (heard("soundstorm", voice, description=text) for text in ("", "Sleepy and cross"))
    assert not np.array_equal(plain, described)
    with pytest.raises(InputError, match='never learned what "loud" means.*sleepy'):
        heard("soundstorm", voice, description="very loud")
    long = voice.convert(Audio(hum(4, 150), RATE), SynthesisOptions(prompt=SOUND, options={"rounds": 2}))
    assert len(long.samples) == 4 * long.rate
    with pytest.raises(InputError, match="too short"):
        voice.convert(Audio(hum(0.1, 150), RATE), SynthesisOptions())


def test_a_bert_is_fine_tuned_and_another_run_can_be_the_encoder(stocked_project, tiny_settings, tmp_path):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    (bert := BertModel(BertConfig(vocab_size=8, **sizes))).save_pretrained(tmp_path / "bert")
    (tmp_path / "bert" / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nlow\nhigh\npitch\n")
    settings = tiny_settings("soundstorm") | BRIEF | {"semantic_encoder": "run-001"}
    encoder = new_run(stocked_project, "soundstorm", settings)
    with pytest.raises(InputError, match="has no export yet"):
        task_of(stocked_project, "soundstorm", settings)
    save_hubert(stocked_project.path("exports/run-001"), layers=1)
    encoder.update(exports=["exports/run-001/config.json"])

    run = train_here(stocked_project, "soundstorm", settings | {"description_encoder": str(tmp_path / "bert")})
    name = "encoder.layer.0.output.dense.weight"
    assert 0 < (last_weights(run)[f"main/style.reader.bert.{name}"] - bert.state_dict()[name]).abs().max() < 1e-3
    (tmp_path / "bert").rename(tmp_path / "gone")
    assert len(heard("soundstorm", NamedVoice(run, "export").load(), description="any words"))
