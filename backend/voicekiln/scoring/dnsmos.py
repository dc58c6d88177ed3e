"""DNSMOS P.835's overall rating, from the model in Microsoft's `speechmos` package.

The package's own wrapper needs librosa for a second model that is not used here, so only its ONNX file is read.
"""

from collections.abc import Sequence
from importlib.resources import files

import numpy as np
import onnxruntime

from voicekiln.audio.types import SCORING_RATE

WINDOW = round(9.01 * SCORING_RATE)  # the only length that the model takes
SENTENCES_A_WINDOW = 3
CALIBRATION = (-0.06766283, 1.11546468, 0.04602535)  # Microsoft's, from the raw output to the scale of 1 to 5


class Dnsmos:
    description = "DNSMOS P.835 (overall)"

    def __init__(self) -> None:
        options = onnxruntime.SessionOptions()
        options.enable_cpu_mem_arena = False  # which would keep hundreds of megabytes between windows
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # a run may need the cores
        model = (files("speechmos") / "dnsmos_models" / "sig_bak_ovr.onnx").read_bytes()
        self.session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def rate(self, clips: Sequence[np.ndarray]) -> list[float]:
        """One rating for every three sentences, which are repeated or cut to fill the window."""
        ratings = []
        for start in range(0, max(1, len(clips) - SENTENCES_A_WINDOW + 1), SENTENCES_A_WINDOW):
            window = np.resize(np.concatenate(clips[start : start + SENTENCES_A_WINDOW]), WINDOW)
            _, _, overall = self.session.run(None, {"input_1": window[None].astype(np.float32)})[0][0]
            ratings.append(float(np.clip(np.polyval(CALIBRATION, overall), 1, 5)))
        return ratings
