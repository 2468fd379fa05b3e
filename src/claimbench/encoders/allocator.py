"""When glibc hands freed memory back to the system. With any other C library, these do nothing."""

import ctypes
import os
import platform

IS_GLIBC = platform.libc_ver()[0] == "glibc"
# The variable by which a user sets each, its number in malloc.h, and our size.
_SETTINGS = (("MALLOC_MMAP_THRESHOLD_", -3, 2**25), ("MALLOC_TRIM_THRESHOLD_", -1, 2**28))


def keep_freed_memory() -> None:
    """Else each batch's memory would be handed back, and faulted in again for the next."""
    for variable, setting, size in _SETTINGS:
        if IS_GLIBC and variable not in os.environ:
            ctypes.CDLL(None).mallopt(setting, size)


def return_freed_memory() -> None:
    """One live object above a freed network would keep all of it in the process."""
    if IS_GLIBC:
        ctypes.CDLL(None).malloc_trim(0)
