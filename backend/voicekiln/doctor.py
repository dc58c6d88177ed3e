"""What this computer has, and which recipes will work on it.

`python -m voicekiln.doctor PROBE` tries one thing.
"""

import json
import os
import platform
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil

from voicekiln import hub, wording
from voicekiln.contract.recipe import Recipe
from voicekiln.contract.registry import all_recipes
from voicekiln.dataset.import_options import DEFAULT_WHISPER
from voicekiln.errors import InputError
from voicekiln.locations import cache_folder

PACKAGES = ("voicekiln", "torch", "accelerate", "transformers", "gradio", "piper-tts", "onnxruntime", "bitsandbytes")
TRANSCRIBER = f"openai/whisper-{DEFAULT_WHISPER}"
HUB_PATIENCE_S = 10
PROBE_PATIENCE_S = 75
REINSTALL = "delete the .venv folder and start the launcher."
TOO_BUSY = "The computer may only be busy. Close other programs, and check again."
LITTLE_MEMORY_BYTES = 4e9
LITTLE_DISK_BYTES = 3e9


def report(projects: Path) -> dict[str, Any]:
    """It downloads nothing, and asks the hub only about models that are not cached."""
    recipes = all_recipes()
    models = model_states([TRANSCRIBER, *(model for recipe in recipes.values() for model in recipe.models)])
    device, espeak, memory = _device(), _espeak(), psutil.virtual_memory()
    folders = {"projects": projects.resolve(), "cache": cache_folder()}
    found: dict[str, Any] = {
        "system": f"{platform.system()} {platform.release()} on {platform.machine()}",
        "device": device,
        "espeak": espeak,
        "cores": os.cpu_count(),
        "memory": {"total_bytes": memory.total, "available_bytes": memory.available},
        "disk": {use: _disk(folder) for use, folder in folders.items()},
        "versions": {"python": platform.python_version(), "sqlite": sqlite3.sqlite_version}
        | {name: _version(name) for name in PACKAGES},
        "models": models,
        "recipes": {name: _verdict(recipe, models, device, espeak) for name, recipe in recipes.items()},
    }
    return found | {"advice": _advice(found), "answer": _answer(found)}


def as_text(found: dict[str, Any]) -> str:
    memory, size = found["memory"], wording.size
    sections = {
        "Computer": [
            f"{found['system']}, {found['cores']} cores",
            f"Trains on: {found['device']['description']}",
            f"espeak: {found['espeak']['description']}",
            f"Memory: {size(memory['available_bytes'])} free of {size(memory['total_bytes'])}",
            *(
                f"Disk for {use}: {size(disk['free_bytes'])} free at {disk['path']}"
                for use, disk in found["disk"].items()
            ),
        ],
        "Versions": [", ".join(f"{name} {version or 'missing'}" for name, version in found["versions"].items())],
        "Models": [f"{state}: {name}" for name, state in found["models"].items()],
        "Recipes": [f"{name}: {verdict['verdict']}" for name, verdict in found["recipes"].items()],
        "Advice": found["advice"],
    }
    answer = f"{'Yes' if found['answer']['works'] else 'No'}. {found['answer']['reason']}"
    return "\n\n".join([answer, *("\n  ".join([title, *lines]) for title, lines in sections.items() if lines)])


def model_states(names: Iterable[str]) -> dict[str, str]:
    """For each "owner/repo" or "owner/repo/file": cached, reachable or unreachable."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    def ask(name: str, repo: str, file: str) -> None:
        try:
            get_hf_file_metadata(hf_hub_url(repo, file or "config.json"), timeout=HUB_PATIENCE_S)
        except Exception:  # whatever the reason, a download would fail too
            return
        states[name] = "reachable"

    states, asking = {}, []
    for name in dict.fromkeys(names):
        parts = name.split("/")
        repo, file = "/".join(parts[:2]), "/".join(parts[2:])
        cached = hub.cached_file(repo, file) if file else hub.cached_model(repo)
        states[name] = "cached" if cached else "unreachable"
        if not cached:
            asking.append(threading.Thread(target=ask, args=[name, repo, file], daemon=True))
            asking[-1].start()
    deadline = time.monotonic() + HUB_PATIENCE_S
    for thread in asking:
        thread.join(max(0, deadline - time.monotonic()))
    return dict(states)


def _device() -> dict[str, Any]:
    try:
        return _probe("device")
    except subprocess.TimeoutExpired:
        return {"kind": None, "description": "unknown, as PyTorch is very slow to load", "advice": TOO_BUSY}
    except ChildProcessError as error:
        return {"kind": None, "description": f"nothing, as PyTorch does not load ({error})"}


def _espeak() -> dict[str, Any]:
    try:
        return _probe("espeak")
    except (subprocess.TimeoutExpired, ChildProcessError) as error:
        return {"works": False, "description": f"does not work ({error})"}


def _probe(name: str) -> dict[str, Any]:
    """In another process: the page's own must stay free of torch, and espeak exits when it fails."""
    command = [sys.executable, "-P", "-m", "voicekiln.doctor", name]
    probe = subprocess.run(command, capture_output=True, errors="replace", timeout=PROBE_PATIENCE_S)
    if probe.returncode or not probe.stdout.strip():
        raise ChildProcessError((probe.stderr.strip().splitlines() or [f"status {probe.returncode}"])[-1])
    return json.loads(probe.stdout.splitlines()[-1])


def _describe_device() -> dict[str, Any]:
    import torch

    from voicekiln.devices import check_gpu, choose_device, mps_fault

    kind = choose_device("auto").split(":")[0]
    try:
        check_gpu(kind)
    except InputError as error:
        return {"kind": None, "description": "nothing, as PyTorch fails to compute", "advice": str(error)}
    if kind == "cpu" and torch.backends.mps.is_available():
        advice = f"Apple's GPU failed a training step ({mps_fault()}), so it is not used. Updating macOS may help."
        return {"kind": kind, "description": "the processor", "advice": advice}
    if kind != "cuda":
        return {"kind": kind, "description": "Apple's GPU" if kind == "mps" else "the processor (no GPU in use)"}
    cards = [torch.cuda.get_device_properties(index) for index in range(torch.cuda.device_count())]
    return {
        "kind": kind,
        "description": ", ".join(f"{card.name} ({wording.size(card.total_memory)})" for card in cards),
    }


def _describe_espeak() -> dict[str, Any]:
    from voicekiln.text.espeak import phonemize

    phonemes = "".join(phonemize("en-us", "voice")[0])
    return {"works": bool(phonemes), "description": "works" if phonemes else "gives no phonemes"}


def _disk(folder: Path) -> dict[str, Any]:
    existing = next(path for path in [folder, *folder.absolute().parents] if path.exists())
    return {
        "path": str(folder),
        "free_bytes": shutil.disk_usage(existing).free,
        "writable": os.access(existing, os.W_OK),
    }


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _verdict(
    recipe: Recipe[Any], models: dict[str, str], device: dict[str, Any], espeak: dict[str, Any]
) -> dict[str, Any]:
    missing = [name for name in recipe.models if models[name] == "unreachable"]
    if not device["kind"]:
        return {"works": False, "verdict": "will not work until PyTorch does."}
    if not espeak["works"] and recipe.uses_espeak:
        return {"works": False, "verdict": "will not work until espeak does."}
    if missing:
        cause = f"will not work by default: {len(missing)} of its {len(recipe.models)} models cannot be downloaded."
        return {"works": False, "verdict": f"{cause} Connect to huggingface.co, or give their paths in its settings."}
    when = "ready" if all(models[name] == "cached" for name in recipe.models) else "ready after a download"
    return {"works": True, "verdict": f"{when}, on {device['description']}. It needs: {recipe.needs}"}


def _answer(found: dict[str, Any]) -> dict[str, Any]:
    """Whether a voice can be made with the default recipe."""
    name, default = next(iter(all_recipes().items()))
    if not found["device"]["kind"]:
        obstacle = "PyTorch, which does the training, could not be started."
    elif default.uses_espeak and not found["espeak"]["works"]:
        obstacle = "espeak, which turns text into sounds, does not work here."
    elif not all(disk["writable"] for disk in found["disk"].values()):
        obstacle = "Voicekiln cannot write to one of its folders."
    elif not found["recipes"][name]["works"]:
        obstacle = "The usual starting voice cannot be downloaded just now. Connect to huggingface.co, and check again."
    else:
        return {"works": True, "reason": f"This computer can make a voice, on {found['device']['description']}."}
    return {"works": False, "reason": obstacle}


def _advice(found: dict[str, Any]) -> list[str]:
    advice = []
    if not found["device"]["kind"] or "advice" in found["device"]:
        advice.append(found["device"].get("advice", f"Install PyTorch again: {REINSTALL}"))
    if not found["espeak"]["works"]:
        advice.append(f"Move Voicekiln to a short path without accented letters, or install it again: {REINSTALL}")
    if found["device"]["kind"] == "cpu" and shutil.which("nvidia-smi"):
        advice.append("There is an NVIDIA driver that PyTorch cannot use. Update it, delete .venv and start again.")
    if found["memory"]["available_bytes"] < LITTLE_MEMORY_BYTES:
        advice.append(f"Training wants about {wording.size(LITTLE_MEMORY_BYTES)} of free memory. Close other programs.")
    for disk in found["disk"].values():
        if not disk["writable"]:
            advice.append(f"{disk['path']} cannot be written to. Choose another with --projects or VOICEKILN_CACHE.")
        elif disk["free_bytes"] < LITTLE_DISK_BYTES:
            advice.append(f"The disk that holds {disk['path']} is nearly full. Free some space before training.")
    if found["models"][TRANSCRIBER] == "unreachable":
        advice.append("Whisper cannot be downloaded just now, so recordings need transcripts of their own.")
    return advice


if __name__ == "__main__":
    print(json.dumps({"device": _describe_device, "espeak": _describe_espeak}[sys.argv[1]]()))
