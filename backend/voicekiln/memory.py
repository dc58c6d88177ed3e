"""Giving memory back between one model and the next."""

import ctypes
import gc
import platform
import sys


def release_memory() -> None:
    gc.collect()
    if platform.libc_ver()[0] == "glibc":  # it keeps what was freed, and the next model would come on top of that
        ctypes.CDLL("libc.so.6").malloc_trim(0)
    if not (torch := sys.modules.get("torch")):  # slow to import, and it holds nothing until then
        return
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()
    elif torch.backends.mps.is_available():
        torch.mps.empty_cache()
