"""`make gpu-check` itself, with the CPU for a device."""

import sys
from dataclasses import replace
from pathlib import Path

import pytest
from records import case, record

from claimbench.measures import Verdict

sys.path.insert(0, str(Path(__file__).parents[1]))
from perf import gpu_check


def test_it_fails_on_another_value_an_error_or_nothing_measured():
    cpu = record(case(0.90))
    assert gpu_check.agreement(cpu, record(case(0.91)))[0]
    for other in (case(0.95), case(Verdict.ERROR), case(Verdict.NOT_APPLICABLE), replace(case(0.9), values={})):
        assert not gpu_check.agreement(cpu, record(other))[0]


@pytest.mark.slow
def test_every_check_runs(tmp_path, capsys):
    assert gpu_check.check_all(tmp_path, "cpu", "bert-tiny", "llama-tiny"), capsys.readouterr().out
