import json
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from voicekiln.contract.registry import get_recipe
from voicekiln.errors import InputError
from voicekiln.workflows.spec import Spec, read_spec

GOOD = {"name": "Zoë", "data": ["my clips/"], "settings": {"minutes": 2}}


@pytest.fixture
def read(tmp_path):
    (tmp_path / "my clips").mkdir()

    def read_back(content):
        raw = content if isinstance(content, bytes) else json.dumps(content).encode()
        (tmp_path / "project.json").write_bytes(raw)
        return read_spec(tmp_path / "project.json")

    return read_back


def test_paths_are_relative_to_the_file_and_the_rest_has_defaults(read, tmp_path):
    (tmp_path / "base.onnx").touch()
    spec = read(GOOD | {"data": [".\\my clips", {"path": "my clips", "speaker": 7}], "settings": {"base": "base.onnx"}})
    assert [(source.path, source.speaker) for source in spec.data] == [
        (str(tmp_path / "my clips"), s) for s in (None, "7")
    ]
    assert (spec.recipe, spec.settings) == ("piper", {"base": str(tmp_path / "base.onnx")})
    assert read(GOOD | {"settings": {"base": "en_US-john-medium"}}).settings["base"] == "en_US-john-medium"
    assert get_recipe("piper").settings().minutes == 10


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_it_reads_the_same_however_an_editor_saved_it(read, encoding, newline):
    text = json.dumps(GOOD, indent=2, ensure_ascii=False).replace("\n", newline) + newline
    assert read(text.encode(encoding)) == read(GOOD)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GOOD | {"settings": {"minuts": 2}}, 'Unknown setting "minuts". Did you mean "minutes"'),
        (GOOD | {"langauge": "de"}, 'Did you mean "language"'),
        (GOOD | {"recipe": "pipper"}, 'Did you mean "piper"'),
        (GOOD | {"minutes": 2}, 'Move it inside "settings"'),
        (GOOD | {"settings": {"minutes": 0}}, "it should be above 0."),
        (GOOD | {"settings": {"steps": "ten"}}, '"steps" cannot be "ten": it should be a whole number.$'),
        (GOOD | {"settings": {"seed": 2**32}}, "it should be below 4,294,967,296.$"),
        (GOOD | {"settings": {"export": "first"}}, 'it should be "best" or "last".$'),
        (
            GOOD | {"permission": [1]},
            r"^The key .permission. cannot be \[1\]: it should be true or false or text in quotes.$",
        ),
        (GOOD | {"checks": {"text": "keep"}}, 'Unknown key "text". Did you mean "texts"'),
        (GOOD | {"pronunciations": ["Siobhan"]}, "it should be an object, such as"),
        (GOOD | {"pronunciations": {"a=b": "c"}}, 'pronunciation of "a=b"'),
        (GOOD | {"pronunciations": {"Siobhan": " "}}, "a word on each side"),
        (GOOD | {"recipe": "kokoro", "language": "de"}, "Kokoro"),
        (GOOD | {"settings": {"minutes": True}}, '"minutes" cannot be true'),
        (GOOD | {"settings": {"minutes": 2, "steps": 5}}, "Give one budget"),
        (GOOD | {"data": ["elsewhere"]}, '"elsewhere" do not exist'),
        (GOOD | {"data": [{"path": "my clips", "speeker": "a"}]}, 'Did you mean "speaker"'),
        (GOOD | {"name": "../up"}, "cannot be the name of a folder"),
        (GOOD | {"language": "English"}, "not a language code"),
        ({"name": "a"}, '"data" is missing'),
        ([GOOD], "belongs in a JSON object"),
        (b'{"name": "a", "data": [],}', "line 1 column 26"),
        (b'{"name": "a", "name": "b", "data": []}', "given twice"),
        (rb'{"name": "a", "data": ["C:\new\takes"]}', "between its folders"),
        (rb'{"name": "a", "data": ["clips\takes"]}', "between its folders"),
        ('{"name": "Zoë", "data": []}'.encode("cp1252"), "Save it again as UTF-8"),
        (b"[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_mistakes_get_their_cause_and_fix(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8)
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=4), inner, max_size=2)
)
SETTINGS = st.dictionaries(st.sampled_from(sorted(get_recipe("piper").settings.model_fields)), VALUES, max_size=2)


@settings(suppress_health_check=list(HealthCheck), max_examples=150)
@given(st.dictionaries(st.sampled_from(sorted(Spec.model_fields)), VALUES | SETTINGS, max_size=2), SETTINGS)
def test_any_json_is_read_or_refused_with_a_message(read, changes, values):
    try:
        assert isinstance(read(GOOD | {"settings": values} | changes), Spec)
    except InputError as error:
        assert str(error).endswith((".", "?", "shiv-awn"))
        assert not re.search("Input should|a valid|unable to parse|as in the manual", str(error))


def test_a_preset_fills_in_what_the_settings_leave_out(read):
    long = get_recipe("piper").presets["long"]
    assert read(GOOD | {"preset": "Long", "settings": {}}).settings == long
    assert read(GOOD | {"preset": " long ", "settings": {"minutes": None}}).settings == long
    settings = read(GOOD | {"preset": "long", "settings": {"steps": 5, "segments": 3}}).settings
    assert (settings["discriminators"], settings["segments"], "minutes" in settings) == ("large", 3, False)
    with pytest.raises(InputError, match='no preset "quik".*quick'):
        read(GOOD | {"preset": "quik"})
    with pytest.raises(InputError, match='Move it out of "settings"'):
        read(GOOD | {"settings": {"preset": "long"}})
