import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import soundfile

import voicekiln
from tests.released.stored import copy_into
from tests.support.training import APP, run_app, write_spec
from voicekiln.errors import DISK_FULL
from voicekiln.runs.records import get_run
from voicekiln.workflows.spec import save_project_json

QUICK = {"steps": 2, "sample_every": 0, "save_every": 9, "validate_every": 9}


def test_train_then_status_say_and_train_again(tmp_path, recordings, library, tiny_settings):
    (tmp_path / "models").mkdir()
    for suffix in ("", ".json"):
        shutil.copy(tiny_settings()["base"] + suffix, tmp_path / "models" / f"base.onnx{suffix}")
    settings = tiny_settings() | QUICK | {"base": "models/base.onnx"}
    status, report, messages = run_app(tmp_path, "--train", write_spec(tmp_path, settings))
    assert status == 0, messages
    expected = {"status": "finished", "run": "run-001", "steps": 2, "resumed_from": 0, "clips": 12}
    assert report | expected == report and report["validation"]["before"] != report["validation"]["after"]
    assert report["exports"][0] == str(library.folder / "ada/exports/run-001/en_US-ada-medium.onnx")
    assert "Trained for 2 steps" in messages
    assert run_app(tmp_path, "--status", "ada")[:2] == (0, report)

    assert run_app(tmp_path, "--say", "Hello there.", "--project", "ada", "--out", "hi.wav")[0] == 0
    assert soundfile.info(tmp_path / "hi.wav").subtype == "PCM_16"

    exported_at = os.path.getmtime(report["exports"][0])  # noqa: PTH204
    repeated = save_project_json(get_run(library.open("ada"), "run-001"))
    assert run_app(tmp_path, "--train", repeated)[:2] == (0, report)
    (tmp_path / "models").rename(tmp_path / "moved")
    settings["base"] = "moved/base.onnx"
    status, again, messages = run_app(tmp_path, "--train", write_spec(tmp_path, settings))
    assert (status, again["run"]) == (0, "run-001") and "nothing to do" in messages
    assert os.path.getmtime(report["exports"][0]) == exported_at  # noqa: PTH204

    (recordings / "metadata.csv").write_text((recordings / "metadata.csv").read_text().replace("salt", "pepper"))
    status, changed, messages = run_app(tmp_path, "--train", write_spec(tmp_path, settings | {"seed": 1}))
    assert (status, changed["run"]) == (0, "run-002")
    assert 'the clips and "seed" changed since run-001' in messages

    assert changed["in_use"] == "run-001" and "give --use run-002" in changed["warnings"][-1]
    used = run_app(tmp_path, "--use", "run-002", "--project", "ada", "--speed", "1,25")
    assert used[:2] == (0, {"project": "ada", "in_use": "run-002", "version": "run-002/main/step-2", "speed": 1.25})
    assert voicekiln.status("ada", projects=library.folder)["in_use"] == "run-002"
    assert voicekiln.use("run-001", "ada", projects=library.folder)["speed"] == 1.25


@pytest.mark.skipif(sys.platform != "linux", reason="It needs /dev/full")
def test_a_full_disk_gets_one_message(tmp_path):
    import resource

    def run(*arguments, **options):
        done = subprocess.run([*APP, *arguments], cwd=tmp_path, stderr=subprocess.PIPE, text=True, **options)
        assert (done.returncode, done.stderr.splitlines()[-1]) == (2, DISK_FULL) and "Traceback" not in done.stderr

    copy_into(tmp_path)
    with Path("/dev/full").open("w") as full:
        run("--status", "ada", "--json", stdout=full)
    fill = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (4096, 4096))
    run("--say", "Mind the gap.", "--project", "ada", "--out", "gap.wav", preexec_fn=fill)
    assert not (tmp_path / "gap.wav").exists()


def test_inspect_leaves_nothing_and_prepare_does_not_train(tmp_path, recordings, library):
    (recordings / "wavs" / "clip03.wav").write_bytes(b"not audio")
    status, found, _ = run_app(tmp_path, "--inspect", "recordings")
    assert (status, found["layout"], len(found["clips"]), len(found["rejected"])) == (0, "ljspeech", 11, 1)
    assert not library.folder.exists()
    status, prepared, _ = run_app(tmp_path, "--prepare", write_spec(tmp_path, {}))
    assert (status, [clip["text"] for clip in prepared["clips"]]) == (0, [clip["text"] for clip in found["clips"]])
    status, report, _ = run_app(tmp_path, "--status", "ada")
    assert (status, report["run"], report["clips"]) == (0, None, 11)


@pytest.mark.parametrize(
    ("arguments", "spec", "message"),
    [
        (["--train", "absent.json"], {}, "Cannot read absent.json"),
        (["--train", "project.json"], {"settings": {"minuts": 1}}, 'Did you mean "minutes"'),
        (["--train", "project.json"], {"data": ["empty"]}, ""),
        (["--train", "project.json"], {"data": ["noise.wav"]}, "noise.wav"),
        (["--train", "project.json"], {"settings": {"base": "en_US-absent-medium"}}, "en_US-absent-medium"),
        (["--inspect", "empty"], {}, ""),
        (["--status", "nobody"], {}, 'no project "nobody"'),
        (["--say", "Hi"], {}, "--say needs a project"),
        (["--use", "run-001"], {}, "--use needs a project"),
        (["--port", "many"], {}, "--port: it should be a whole number"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(tmp_path, recordings, arguments, spec, message):
    (tmp_path / "empty").mkdir()
    (tmp_path / "noise.wav").write_bytes(b"not audio")
    write_spec(tmp_path, **{"settings": {}} | spec)
    status, report, messages = run_app(tmp_path, *arguments, env=os.environ | {"HF_HUB_OFFLINE": "1"})
    assert status == 2 and "Traceback" not in messages
    assert message in report["error"] and messages.count(report["error"]) == 1


def test_the_fronts_import_no_torch_and_help_imports_next_to_nothing():
    def imported(*arguments):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True, check=True
        )
        return {line.rsplit("|", 1)[-1].strip() for line in done.stderr.splitlines()}

    assert not {"numpy", "pydantic", "gradio", "torch"} & imported(APP[1], "--help")
    fronts = imported("-c", "import voicekiln_ui.headless, voicekiln.contract.registry as r; r.all_recipes()")
    assert "pydantic" in fronts and not {"torch", "gradio"} & fronts
