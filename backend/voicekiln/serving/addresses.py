"""Where the server listens."""

import ipaddress
import socket
from contextlib import suppress

from voicekiln.errors import InputError

LOOPBACK = "127.0.0.1"
HTTP_PORT = 8880
WYOMING_PORT = 10200  # what Home Assistant's guides use for speech


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def listen(host: str, port: int) -> socket.socket:
    """Port 0 takes any free one."""
    if not 0 <= port < 65536:
        raise InputError(f"{port} is not a port. Choose one from 1024 to 65535.")
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        raise InputError(
            f'Cannot listen on port {port} of "{host}" ({getattr(error, "strerror", None) or error}). '
            "Choose another port, or an address of this computer."
        ) from error


def next_free_port(host: str, port: int) -> int:
    """For the page, which has no field for a port. Other speech servers use the usual ones too."""
    for candidate in range(port, port + 20):
        with suppress(InputError), listen(host, candidate):
            return candidate
    return port


def address_of(listener: socket.socket) -> str:
    """`host:port`, as a client would give it."""
    host, port, *_ = listener.getsockname()
    if ipaddress.ip_address(host).is_unspecified:
        host = socket.gethostname()
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
