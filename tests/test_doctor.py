import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch

from tests.support.training import run_app
from voicekiln import devices, doctor
from voicekiln.contract.registry import get_recipe


@pytest.fixture
def hub_with_piper_alone():
    requests = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(self.path)
            self.send_response(200 if self.path.startswith("/rhasspy/") else 404)
            for header, value in {"X-Repo-Commit": "0" * 40, "ETag": '"1"', "Content-Length": "0"}.items():
                self.send_header(header, value)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()


def test_cached_reachable_and_unreachable_models_decide_what_works(hub_with_piper_alone, tmp_path):
    address, requests = hub_with_piper_alone
    cached, online = get_recipe("piper").models
    repository = tmp_path / "hub/models--rhasspy--piper-voices"
    file = repository / "snapshots/abc" / cached.split("/", 2)[2]
    for path, content in [(file, ""), (repository / "refs/main", "abc")]:
        path.parent.mkdir(parents=True)
        path.write_text(content)

    hub = {"HF_ENDPOINT": address, "HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "0"}
    status, found, _ = run_app(tmp_path, "--doctor", env=os.environ | hub)

    assert status == 0 and found["device"]["kind"] in ("cpu", "cuda", "mps")
    assert [found["models"][name] for name in (cached, online, "suno/bark-small")] == [
        "cached",
        "reachable",
        "unreachable",
    ]
    assert found["espeak"]["works"]
    assert not any(path.endswith(file.name) for path in requests)
    assert found["recipes"]["piper"]["works"] and not found["recipes"]["bark"]["works"]
    assert "Whisper cannot be downloaded" in doctor.as_text(found)
    assert doctor.as_text(found).startswith("Yes. This computer can make a voice")
    offline = found | {"recipes": found["recipes"] | {"piper": found["recipes"]["bark"]}}
    assert doctor.as_text(offline | {"answer": doctor._answer(offline)}).startswith("No. The usual starting voice")
    assert not (tmp_path / "projects").exists()


def test_a_gpu_without_kernels_is_not_said_to_work(monkeypatch):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore advice")

    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.ones", no_kernel)
    device = doctor._describe_device()
    assert device["kind"] is None and "no kernel image" in device["advice"]


def test_a_broken_torch_and_an_espeak_that_exits_are_reported(tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("raise OSError('c10.dll is missing')")
    (tmp_path / "piper.py").write_text("import os; os._exit(1)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(doctor, "model_states", lambda names: dict.fromkeys(names, "cached"))
    found = doctor.report(tmp_path)
    assert not any(verdict["works"] for verdict in found["recipes"].values())
    assert doctor.as_text(found).startswith("No. PyTorch")
    assert "c10.dll is missing" in doctor.as_text(found) and "espeak: does not work" in doctor.as_text(found)


@pytest.mark.parametrize("fault", [None, "no kernel", "wrong numbers"])
def test_apples_gpu_is_chosen_only_after_a_training_step(monkeypatch, fault):
    """The processor stands in for it."""
    move = torch.Tensor.to

    def to(tensor, device, *more):
        if str(device) == "mps" and fault == "no kernel":
            raise NotImplementedError("aten::stft is not implemented")
        return move(tensor, "cpu", *more) * (2 if str(device) == "mps" and fault else 1)

    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setattr("torch.backends.mps.is_available", lambda: True)
    monkeypatch.setattr(torch.Tensor, "to", to)
    monkeypatch.setattr(devices, "mps_fault", devices.mps_fault.__wrapped__)
    random_state = torch.get_rng_state()
    with torch.inference_mode():
        assert devices.choose_device() == ("cpu" if fault else "mps")
    assert torch.equal(torch.get_rng_state(), random_state) and devices.choose_device("mps") == "mps"
    assert not fault or "Apple's GPU failed a training step" in doctor._describe_device()["advice"]
