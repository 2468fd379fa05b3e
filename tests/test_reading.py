import subprocess
import sys

import pytest

from claimbench.corpora.reading import Reading
from claimbench.errors import InputError
from claimbench.runner.settings import RunSettings


def reading(*arguments):
    return Reading.from_options(RunSettings.of_command(arguments))


def test_defaults():
    assert reading() == Reading()


def test_options(tmp_path):
    found = reading(
        "--encoding=Windows-1252", "--column=Text=Satz", "--label=tag=TQ", "--label=tag=Q", f"--stanza-dir={tmp_path}"
    )
    assert found == Reading("cp1252", {"text": "Satz"}, {"tq": "tag", "q": "tag"}, tmp_path.resolve())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--encoding=klingon"], "no text encoding"),
        (["--encoding=base64"], "no text encoding"),
        (["--column=text"], "needs two names"),
        (["--column=Satz=text"], "'satz' is none of our columns"),
        (["--column=text=Satz", "--column=text=Zeile"], "both 'Satz' and 'Zeile'"),
        (["--label=tag=x", "--label=no-tag=X"], "both 'tag' and 'no-tag'"),
        (["--stanza-dir=no/such/folder"], "not a folder"),
    ],
)
def test_wrong_options(arguments, message):
    with pytest.raises(InputError, match=message):
        reading(*arguments)


def test_readers_load_no_heavy_library():
    code = "import sys, claimbench.cli.prepare; print({'torch', 'stanza', 'openpyxl', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
