"""Announcing Wyoming by zeroconf, so that Home Assistant offers to add it."""

import asyncio
import logging
import socket

from zeroconf import Error, ServiceInfo
from zeroconf.asyncio import AsyncZeroconf

from voicekiln.files import fingerprint

SERVICE_TYPE = "_wyoming._tcp.local."

log = logging.getLogger("voicekiln")


async def announce(host: str, port: int) -> None:
    """Until cancelled, and only on the network of `host`."""
    name = f"voicekiln-{fingerprint(socket.gethostname(), port)[:8]}"  # Home Assistant knows a server again by it
    try:
        service = ServiceInfo(
            SERVICE_TYPE, f"{name}.{SERVICE_TYPE}", port, parsed_addresses=[host], server=f"{name}.local."
        )
        async with AsyncZeroconf([host]) as zeroconf:
            await zeroconf.async_register_service(service)
            await asyncio.Event().wait()
    except (Error, OSError, RuntimeError, ValueError) as error:
        log.warning("Home Assistant will not find the server by itself (%r). Give it the host and port.", error)
