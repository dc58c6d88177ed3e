"""What users and their scripts can depend on, as JSON values, and how to tell an addition from a break.

surface.json is what commit dedf859 gave, by `python -m tests.released.surface`. Never write it with later code.
"""

import inspect
import json
import os
import signal
import tempfile
import zipfile
from importlib import import_module
from pathlib import Path

import psutil

import voicekiln
from tests.released import internals
from tests.released.stored import copy_into
from tests.scoring.making import save_speech_model
from tests.support.training import eventually, outcome_of, run_app, start_app

SNAPSHOT = Path(__file__).parent / "surface.json"
LOWER_LIMITS = ("minimum", "exclusiveMinimum", "minLength", "minItems")
UPPER_LIMITS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems")
KEYED_BY_DATA = ("models", "checkpoints", "flags", "methods")  # their keys are names or findings


def released():
    return json.loads(SNAPSHOT.read_text())


def flags():
    return {
        flag: {
            "action": type(action).__name__,
            "nargs": action.nargs,
            "type": getattr(action.type, "__name__", None),
            "default": str(action.default) if action.default else None,
            "choices": action.choices,
            "required": action.required,
        }
        for action in internals.build_parser()._actions
        for flag in action.option_strings
    }


def signatures():
    return {name: signature(getattr(voicekiln, name)) for name in voicekiln.__all__}


def signature(public):
    if inspect.isclass(public):
        return {"bases": [base.__name__ for base in public.__mro__ if base.__module__ == "builtins"]}
    return {
        "parameters": {
            name: {
                "position": index if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD) else None,
                "by_name": each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY),
                "required": each.default is each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD),
                "default": None if each.default is each.empty else repr(each.default),
            }
            for index, (name, each) in enumerate(inspect.signature(public).parameters.items())
        }
    }


def models():
    found = {"project.json": internals.Spec, "project.json data": internals.Source}
    for name, recipe in internals.all_recipes().items():
        found[f"{name} settings"] = recipe.settings
        if recipe.speech_options:
            found[f"{name} options"] = recipe.speech_options
    return {name: fields(model) for name, model in found.items()}


def presets():
    return {name: json.loads(json.dumps(dict(recipe.presets))) for name, recipe in internals.all_recipes().items()}


def fields(model):
    schema = model.model_json_schema()

    def accepted(node):
        if "$ref" in node:
            return accepted(schema["$defs"][node["$ref"].rpartition("/")[2]])
        if "anyOf" in node:
            return [kind for each in node["anyOf"] for kind in accepted(each)]
        kind = {key: node[key] for key in ("type", "enum", "pattern", *LOWER_LIMITS, *UPPER_LIMITS) if key in node}
        kind |= {"enum": [node["const"]]} if "const" in node else {}
        return [kind | ({"items": accepted(node["items"])} if "items" in node else {})]

    return {
        name: {
            "accepts": accepted(node),
            "default": node.get("default"),
            "required": name in schema.get("required", []),
            "path": node.get("path", False),
        }
        for name, node in schema["properties"].items()
    }


def keys(value, path=""):
    """Each key's path in a JSON value, with its type unless it is null."""
    kinds = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number", float: "number"}
    found = {path: kinds.get(type(value))} if path else {}
    if isinstance(value, dict) and path.rpartition(".")[2] not in KEYED_BY_DATA:
        children = [(f"{path}.{name}".lstrip("."), child) for name, child in value.items()]
    else:
        members = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
        children = [(f"{path}[]", child) for child in members if isinstance(child, dict)]
    for name, child in children:
        found |= {key: kind or found.get(key) for key, kind in keys(child, name).items()}
    return found


def quick_commands(folder):
    """Yields a name and an outcome for each command that trains nothing."""
    copy_into(folder)
    yield "status of an interrupted run", run_app(folder, "--status", "ada")
    yield "train with nothing to do", run_app(folder, "--train", "finished.json")
    yield "say", run_app(folder, "--say", "Hello.", "--project", "ada", "--out", "hello.wav")
    yield "unknown flag", run_app(folder, "--trian")
    yield "unknown project", run_app(folder, "--status", "nobody")

    with zipfile.ZipFile(folder / "takes.zip", "w") as takes:
        takes.write(folder / "recordings/wavs/clip0.flac", "take.flac")
        table = ["audio,text,speaker,split,start,end", "take.flac,Hello.,ada,train,0.05,1.05", "lost.flac,Bye.,ada,,,"]
        takes.writestr("metadata.csv", "\n".join(table))
    yield "inspect", run_app(folder, "--inspect", "takes.zip")
    yield "inspect with nothing usable", run_app(folder, "--inspect", "en_US-tiny-medium.onnx")
    yield "prepare", run_app(folder, "--prepare", _spec(folder, "bea", "piper", {}, data=["takes.zip", "recordings"]))
    yield "status before any run", run_app(folder, "--status", "bea")

    front = start_app(folder, "--train", _spec(folder, "bea", "valle", {"codec": "fitted", "steps": 100_000}))
    psutil.Process(_at_work(folder, "bea")["pid"]).kill()
    yield "train whose worker is killed", outcome_of(front)


def slow_commands(folder):
    copy_into(folder)
    yield "doctor", run_app(folder, "--doctor")
    settings = json.loads((folder / "finished.json").read_text())["settings"]
    scorer = os.environ | {"VOICEKILN_FALLBACK_SPEAKER_MODEL": str(save_speech_model(folder / "tiny", "wav2vec2"))}
    spec = _spec(folder, "ada", "piper", settings | {"seed": 1})
    yield "train and score", run_app(folder, "--train", spec, env=scorer)
    yield "train that is refused", run_app(folder, "--train", _spec(folder, "ada", "piper", {"base": "absent.onnx"}))

    front = start_app(folder, "--train", _spec(folder, "bea", "piper", settings | {"steps": 100_000}))
    _at_work(folder, "bea")
    yield "status at work", run_app(folder, "--status", "bea")
    front.send_signal(signal.SIGINT)
    yield "train that is stopped", outcome_of(front)

    for flag, recipe in (("clean", "enhancer"), ("respeak", "soundstorm")):
        tiny = import_module(f"tests.recipes.{recipe}.tiny").make_settings(folder) | {"steps": 1, "sample_every": 0}
        yield f"train {recipe}", run_app(folder, "--train", _spec(folder, recipe, recipe, tiny))
        yield flag, run_app(folder, f"--{flag}", "recordings/wavs/clip0.flac", "--project", recipe, "--out", "out.wav")


def outcomes(commands):
    return {name: {"exit": status, "keys": keys(report)} for name, (status, report, _) in commands}


def _spec(folder, name, recipe, settings, data=("recordings",)):
    (folder / "spec.json").write_text(json.dumps({"name": name, "data": data, "recipe": recipe, "settings": settings}))
    return "spec.json"


def _at_work(folder, name):
    def report():
        try:
            found = voicekiln.status(name, projects=folder / "projects")
        except voicekiln.InputError:
            return None
        return found["run"] and found.get("pid") and found

    return eventually(report)


def breaks(old, new, fits, where=""):
    """The entries of `old` that are gone or no longer fit, and the new ones that a caller must now give."""
    found = [f"{where}{name} is gone" for name in old if name not in new]
    changed = [name for name in old if name in new and not fits(old[name], new[name])]
    found += [f"{where}{name} was {old[name]} and is {new[name]}" for name in changed]
    added = [name for name in new if name not in old and isinstance(new[name], dict)]
    return found + [f"{where}{name} is new and required" for name in added if new[name].get("required")]


def field_fits(old, new):
    same_default = old["required"] or (not new["required"] and old["default"] == new["default"])
    return same_default and new["path"] >= old["path"] and _all_accepted(old["accepts"], new["accepts"])


def _all_accepted(old_kinds, new_kinds):
    return all(any(_accepted(old, new) for new in new_kinds) for old in old_kinds)


def _accepted(old, new):
    def limit(kind, names, sign):
        bounds = [(sign * kind[name], name.startswith("exclusive")) for name in names if name in kind]
        return max(bounds, default=(float("-inf"), False))

    return (
        (new.get("type") in (None, old.get("type")) or (old.get("type"), new["type"]) == ("integer", "number"))
        and ("enum" not in new or ("enum" in old and all(value in new["enum"] for value in old["enum"])))
        and new.get("pattern") in (None, old.get("pattern"))
        and limit(new, LOWER_LIMITS, 1) <= limit(old, LOWER_LIMITS, 1)
        and limit(new, UPPER_LIMITS, -1) <= limit(old, UPPER_LIMITS, -1)
        and ("items" not in new or _all_accepted(old.get("items", [{}]), new["items"]))
    )


def signature_fits(old, new):
    if "bases" in old:
        return set(old["bases"]) <= set(new.get("bases", []))
    return "parameters" in new and not breaks(old["parameters"], new["parameters"], _parameter_fits)


def _parameter_fits(old, new):
    same_default = old["required"] or old["default"] == new["default"]
    return same_default and old["position"] in (None, new["position"]) and new["by_name"] >= old["by_name"]


def key_fits(old, new):
    return old in (None, new)


def _lines(value, depth):
    """JSON with one line for each value at this depth."""
    if not depth or not isinstance(value, dict) or not value:
        return json.dumps(value)
    return "{\n" + ",\n".join(f"{json.dumps(key)}: {_lines(each, depth - 1)}" for key, each in value.items()) + "\n}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(OMP_NUM_THREADS="1", HF_HUB_OFFLINE="1", HF_HOME=f"{scratch}/hub")
        os.environ.update(VOICEKILN_CACHE=f"{scratch}/cache", VOICEKILN_LOCKS=f"{scratch}/locks")
        surface = {"flags": flags(), "signatures": signatures(), "models": models(), "presets": presets()}
        for commands in (quick_commands, slow_commands):
            surface[commands.__name__] = outcomes(commands(Path(scratch, commands.__name__)))
    parts = (f'"{name}": {_lines(part, 2 if name == "models" else 1)}' for name, part in surface.items())
    SNAPSHOT.write_text("{\n" + ",\n".join(parts) + "\n}\n")
