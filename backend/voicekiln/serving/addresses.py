"""Where the server listens."""

import errno
import ipaddress
import socket
from contextlib import suppress

from voicekiln.errors import InputError

LOOPBACK = "127.0.0.1"
HTTP_PORT = 8880
WYOMING_PORT = 10200  # what Home Assistant's guides use for speech
MDNS_GROUP = ("224.0.0.251", 5353)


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
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise InputError(f"Cannot listen, as {port_taken(port)}. Close it, or choose another port.") from error
        raise InputError(
            f'Cannot listen on port {port} of "{host}" ({getattr(error, "strerror", None) or error}). '
            "Choose another port, or an address of this computer."
        ) from error


def port_taken(port: int) -> str:
    likely = ", such as Kokoro-FastAPI or a second Voicekiln" if port == HTTP_PORT else ""
    return f"port {port} is taken by another program{likely}"


def next_free_port(host: str, port: int) -> int:
    """For the page, which has no field for a port. Other speech servers use the usual ones too."""
    for candidate in range(port, port + 20):
        with suppress(InputError), listen(host, candidate):
            return candidate
    return port


def address_of(listener: socket.socket) -> str:
    """`host:port`, as a client would give it."""
    host, port = host_of(listener), listener.getsockname()[1]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def host_of(listener: socket.socket) -> str:
    host: str = listener.getsockname()[0]
    if not ipaddress.ip_address(host).is_unspecified:
        return host
    return socket.gethostname() if ":" in host else _network_address()


def _network_address() -> str:
    """This computer's on its own network, where its name is often unknown."""
    with suppress(OSError), socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.connect(MDNS_GROUP)  # only picks the route: nothing is sent
        if (host := probe.getsockname()[0]) != "0.0.0.0":
            return str(host)
    return LOOPBACK  # it is on no network
