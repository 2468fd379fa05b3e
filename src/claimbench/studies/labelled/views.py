"""The study's words."""

from claimbench.reporting import by_layer
from claimbench.reporting.views import Brief, Views

VIEWS = Views(
    citation="",
    charts=by_layer.charts,
    files=by_layer.FILES,
    briefs={
        "encoded": Brief("A probe reads the label", is_in_full=True),
        "label-learnt": Brief(
            "Better than on an untrained model", {"untrained": "The best untrained model has"}, is_in_full=True
        ),
        "label-erased": Brief("Erasure brings it to chance", is_in_full=True),
        "label-erased-fresh": Brief("A fresh probe is at chance too"),
    },
)
