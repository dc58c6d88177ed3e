"""Workers start as forks of one interpreter that has imported torch, which saves each of them several seconds.

The product starts its processes as always. In each, startup/sitecustomize.py sends the command, the environment and
the standard streams here, and stays as a proxy: the fork dies with it. The fork imports all of Voicekiln itself.
"""

import gc
import importlib
import json
import os
import runpy
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

# None of them imports huggingface_hub, which reads on import the variables that tests change.
PRELOADED = ("numba", "onnx", "scipy.signal", "torch", "torch._dynamo")
READ_AT_STARTUP = ("LANG", "LC_ALL", "LC_CTYPE", "OMP_NUM_THREADS")


@contextmanager
def forked_workers():
    """The server itself starts with the first worker, so that tests without one do not pay for it."""
    if sys.platform != "linux" or shutil.which("nvidia-smi"):  # neither macOS's libraries nor CUDA survive a fork
        yield
        return
    with (
        tempfile.TemporaryDirectory() as folder,  # pytest's own may be too long for a socket's name
        socket.create_server(f"{folder}/socket", family=socket.AF_UNIX) as listener,
        pytest.MonkeyPatch.context() as patch,
    ):
        fixed = {name: os.environ.get(name) for name in READ_AT_STARTUP}
        server = {"address": listener.getsockname(), "prefix": sys.prefix, "fixed": fixed}
        done = threading.Event()
        keeper = threading.Thread(target=_keep_server, args=[listener, os.environ.copy(), done], daemon=True)
        keeper.start()
        patch.setenv("TESTS_FORKSERVER", json.dumps(server))
        patch.setenv("PYTHONPATH", str(Path(__file__).with_name("startup")), prepend=os.pathsep)
        yield
        done.set()
        keeper.join()


def _keep_server(listener, environment, done):
    while not select.select([listener], [], [], 0.2)[0]:
        if done.is_set():
            return
    command = [sys.executable, "-X", "utf8", "-u", "-P", __file__, str(listener.fileno())]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment, pass_fds=[listener.fileno()]):
        listener.close()  # if the server dies, workers fail to connect rather than wait
        done.wait()


def _serve(listener):
    """Returns a connection in each fork. The server ends when its standard input is closed."""
    for name in PRELOADED:
        importlib.import_module(name)
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # forks leave no zombies
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        connection, _ = listener.accept()
        if os.fork() == 0:
            listener.close()
            return connection
        connection.close()
    sys.exit()


def _run_worker(connection):
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for stream, received in enumerate(socket.recv_fds(connection, 1, 3)[1]):
        os.dup2(received, stream)
        os.close(received)
    request = json.loads(connection.makefile("rb").readline())
    os.environ.clear()
    os.environ.update(request["environ"])
    os.chdir(request["cwd"])
    sys.argv[:], sys.path[:] = request["argv"], request["path"]
    sys.modules["torch"].seed()  # or every fork would draw the same numbers
    sys.modules["numpy"].random.seed()
    threading.Thread(target=_die_with_proxy, args=[connection], daemon=True).start()
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)


def _die_with_proxy(connection):
    connection.recv(1)
    os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    _run_worker(_serve(socket.socket(fileno=int(sys.argv[1]))))
