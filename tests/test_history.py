import pytest
from records import case, record

from claimbench.errors import InputError
from claimbench.results.history import check_name, keep
from claimbench.results.record import load


@pytest.mark.parametrize("name", ["v1.2", None])
def test_a_kept_run_is_never_overwritten(tmp_path, name):
    runs = [record(case(accuracy)) for accuracy in (0.9, 0.8, 0.7)]
    paths = [keep(run, name, tmp_path / "history") for run in runs]
    assert [load(path) for path in paths] == runs
    assert not name or [path.name for path in paths] == ["v1.2.json", "v1.2-2.json", "v1.2-3.json"]


@pytest.mark.parametrize("name", ["../up", "a/b", "a\\b", ".hidden", "line\n", "x" * 51])
def test_bad_names(name):
    with pytest.raises(InputError, match="--save"):
        check_name(name)
