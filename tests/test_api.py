import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import soundfile

import voicekiln
from voicekiln_ui.cli import main

MANUAL = (Path(__file__).parents[1] / "docs/python.md").read_text(encoding="utf-8")


def test_the_manual_covers_every_name():
    assert [
        name for name in voicekiln.__all__ if not getattr(voicekiln, name).__doc__ or f"`{name}" not in MANUAL
    ] == []


def test_the_manuals_example_runs(recordings, tiny_settings, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    example = re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1]
    names = {}
    exec(example.replace('{"minutes": 10}', repr(tiny_settings() | {"steps": 2})), names)  # noqa: S102

    assert names["report"]["steps"] == 2 and Path(names["report"]["exports"][0]).is_file()
    assert "Trained for 2 steps" in capsys.readouterr().out
    assert soundfile.info("hello.wav").frames > 0
    name = voicekiln.unpack("ada.zip", projects="home")
    assert voicekiln.status(name, projects="home")["status"] == "finished"


def test_prepare_takes_paths_and_a_workers_refusal_is_an_input_error(recordings, library, tmp_path):
    assert len(voicekiln.prepare({"name": "a", "data": [recordings]}, projects=library.folder)["clips"]) == 12
    (tmp_path / "noise.wav").write_text("not audio")
    with pytest.raises(voicekiln.InputError, match="noise.wav"):
        voicekiln.prepare({"name": "b", "data": [tmp_path / "noise.wav"]}, projects=library.folder)


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, voicekiln; assert not {'numpy', 'pydantic'} & set(sys.modules); voicekiln.train; "
    subprocess.run([sys.executable, "-c", code + "assert not {'torch', 'gradio'} & set(sys.modules)"], check=True)


@pytest.mark.parametrize(
    ("flags", "typed", "status"), [([], None, 2), ([], "\n", 130), ([], "Y\n", 0), (["--yes"], None, 0)]
)
def test_delete_asks_first_unless_told_not_to(project, library, monkeypatch, flags, typed, status):
    monkeypatch.setattr("sys.stdin", SimpleNamespace(isatty=lambda: bool(typed), readline=lambda: typed))
    assert main(["--delete", "ada", *flags, "--projects", str(library.folder)]) == status
    assert project.folder.exists() == bool(status)
    with pytest.raises(voicekiln.InputError, match="no project"):
        voicekiln.delete("bea", projects=library.folder)
