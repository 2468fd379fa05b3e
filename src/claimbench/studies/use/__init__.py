"""In neither paper: does the model itself rely on the trace that a probe reads?"""

from pathlib import Path

from claimbench.packages import StudyPackage

PACKAGE = StudyPackage(toml=Path("cases/use.toml"), bench=[Path("bench/test_use.py")], views=f"{__name__}.views:VIEWS")
