"""Stands in for pip: logs its arguments, fails when told to, and "installs" empty modules."""

import json
import os
import sys
import sysconfig
from pathlib import Path

arguments = sys.argv[1:]
if arguments[0] == "install":
    with Path(os.environ["FAKE_PIP_LOG"]).open("a") as log:
        print(json.dumps(arguments), file=log)
    print("pip chatters on standard output")
    if os.environ.get("FAKE_PIP_FAILS") in arguments:
        sys.exit(1)
    if "-r" in arguments:
        assert Path(arguments[-1]).exists()
    for name in ["gradio", "onnxruntime", "voicekiln"] if "-r" in arguments else ["torch"]:
        Path(sysconfig.get_path("purelib"), f"{name}.py").touch()  # like pip, it mends nothing that is there
