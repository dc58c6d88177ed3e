"""Hands a new worker process over to the tests' fork server. See ../forkserver.py."""

import os
import sys

MODULES = ("voicekiln.jobs.worker", "voicekiln.speaking.server", "voicekiln.training.rank_worker")


def hand_over(server, module, arguments):
    import json
    import socket

    server = json.loads(server)
    if sys.prefix != server["prefix"] or any(os.environ.get(name) != value for name, value in server["fixed"].items()):
        return  # the server's interpreter is not the one that was asked for, so start as usual
    request = {"argv": [module, *arguments], "environ": dict(os.environ), "cwd": os.getcwd(), "path": sys.path}  # noqa: PTH109
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(server["address"])
        socket.send_fds(connection, [b"\0"], [0, 1, 2])
        connection.sendall(json.dumps(request).encode() + b"\n")
        connection.recv(1)  # returns when the fork has ended
    os._exit(0)


match sys.orig_argv[1:]:
    case ["-P", "-m", module, *arguments] if module in MODULES and "TESTS_FORKSERVER" in os.environ:
        hand_over(os.environ["TESTS_FORKSERVER"], module, arguments)
