import subprocess
import sys

import pytest

NEW_THREADS = """
import numpy, psutil, voicekiln
before = psutil.Process().num_threads()
import onnxruntime
print(psutil.Process().num_threads() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere onnxruntime keeps its files in other places")
def test_onnxruntime_starts_no_uploader_and_stores_no_device_id(tmp_path):
    """The uploader reads the environment from its own threads, and so crashes a process that is changing it."""
    environment = {"HOME": str(tmp_path)}  # nothing else, since variables such as CI turn it off too
    assert subprocess.check_output([sys.executable, "-c", NEW_THREADS], env=environment, text=True).strip() == "0"
    assert not list(tmp_path.iterdir())
