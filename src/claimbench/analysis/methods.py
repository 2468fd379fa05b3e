"""The erasers' names and limits, apart from their code, which needs torch."""

from typing import Literal, get_args

Method = Literal["inlp", "mean", "leace"]
METHODS = get_args(Method)
UntilChance = Literal["until-chance"]
UNTIL_CHANCE: str = get_args(UntilChance)[0]
MAX_RANK = 64
