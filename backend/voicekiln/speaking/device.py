"""Where to speak, score and export without taking a GPU's memory from a run."""

import sys
from importlib.metadata import version

from voicekiln.jobs.liveness import is_held
from voicekiln.runs.records import Run


def free_device(run: Run) -> str:
    no_gpu_possible = version("torch").endswith("+cpu") and sys.platform != "darwin"  # known without importing it
    if run.settings.device == "cpu" or no_gpu_possible:
        return "cpu"
    from voicekiln.devices import choose_device, device_names

    device = choose_device("auto")  # not the run's own, which may have been another computer's
    return "cpu" if is_held("device", device_names(device, 1)[0]) else device
