"""Each test has a process of its own, since the allocator's settings cannot be taken back."""

import subprocess
import sys

import pytest

from claimbench.encoders import allocator

pytestmark = pytest.mark.skipif(not allocator.IS_GLIBC, reason="the settings are glibc's")

START = """
import resource, psutil
from claimbench.encoders import allocator, resident

def blocks():
    return [b"x" * (2**23 + extra) for extra in range(12)]
"""


def printed(program):
    return map(int, subprocess.check_output([sys.executable, "-c", START + program]).split())


def test_a_batchs_memory_is_not_faulted_in_again():
    plain, kept = printed("""
for prepare in (lambda: None, allocator.keep_freed_memory):
    prepare(), blocks(), blocks()
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    blocks()
    print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
""")
    assert kept < plain / 10


def test_unloading_returns_the_weights_memory_from_below_a_live_object():
    held, left = printed("""
allocator.keep_freed_memory()
alive = blocks()[-1]
print(psutil.Process().memory_info().rss)
resident.unload()
print(psutil.Process().memory_info().rss)
""")
    assert held - left > 10 * 2**23
