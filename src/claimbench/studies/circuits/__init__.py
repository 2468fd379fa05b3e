"""Wang et al. (2022) and Olsson et al. (2022): whether a few attention heads do one job."""

from pathlib import Path

from claimbench.packages import StudyPackage

PACKAGE = StudyPackage(Path("cases/circuits.toml"), views=f"{__name__}.views:VIEWS", on_request=True)
