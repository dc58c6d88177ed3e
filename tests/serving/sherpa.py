"""Speaking an export's folder in the real sherpa-onnx, in another process, since it exits on what it dislikes."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path


def speak_in_sherpa(folder, text):
    """The seconds of speech, its peak, and sherpa-onnx's complaints."""
    done = subprocess.run([sys.executable, "-P", __file__, folder, text], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return *json.loads(done.stdout), done.stderr


def main(folder, text, out=None):
    import sherpa_onnx

    files = {"model": min(folder.glob("*.onnx"), key=lambda file: len(file.name)), "tokens": folder / "tokens.txt"}
    if sherpa_onnx.__version__.startswith("1."):
        files["data_dir"] = folder / "espeak-ng-data"
    else:
        files["lexicon"] = folder / "lexicon.txt"
    files = {name: str(file) for name, file in files.items()}
    if voices := next((file for file in folder.glob("*.bin") if not zipfile.is_zipfile(file)), None):  # not the .npz
        model = {"kokoro": sherpa_onnx.OfflineTtsKokoroModelConfig(voices=str(voices), **files)}
    else:
        model = {"vits": sherpa_onnx.OfflineTtsVitsModelConfig(**files)}
    audio = sherpa_onnx.OfflineTts(sherpa_onnx.OfflineTtsConfig(sherpa_onnx.OfflineTtsModelConfig(**model))).generate(
        text
    )
    if out:
        sherpa_onnx.write_wave(out, audio.samples, audio.sample_rate)
    print(json.dumps([len(audio.samples) / max(1, audio.sample_rate), float(max(map(abs, audio.samples), default=0))]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
