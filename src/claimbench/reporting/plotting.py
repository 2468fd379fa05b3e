"""The matplotlib set-up that every figure shares. No pyplot, so no window and no global state.

with styled():
    figure = Figure(layout="constrained")
    ...
    save(figure, folder / "name")
"""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from claimbench.files import replacing
from claimbench.reporting.tables import one_line

# Okabe and Ito's colours, then Paul Tol's. A series gets a marker too, so that colour never carries meaning alone.
COLOURS: tuple[str, ...] = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#777777")
COLOURS += (
    "#882255",
    "#44AA99",
    "#999933",
    "#332288",
    "#EE3377",
    "#117733",
    "#663333",
    "#AA4499",
    "#33BBEE",
    "#EE7733",
)
COLOURS += ("#225555", "#CC3311", "#BBCC33", "#6699CC", "#997700", "#EE99AA", "#004488", "#DDAA33")
MARKERS = ("o", "^", "s", "D", "v", "P", "X", "*", "<", ">", "h")

_STYLE = {
    "text.parse_math": False,  # a model may be called $x$
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.markersize": 4,
    "figure.dpi": 130,
    "svg.fonttype": "none",
    "svg.hashsalt": "claimbench",  # the same ids on every run
    "pdf.fonttype": 42,  # publishers refuse Type 3
}
_UNDATED: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


@contextmanager
def styled() -> Iterator[None]:
    """Make and save figures in here: the user's matplotlibrc is set aside and no label is mathtext."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # the SVG keeps such a name as text
        yield


def look(index: int) -> dict[str, Any]:
    """The colour and marker of a figure's n-th series."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def shade(index: int, count: int) -> dict[str, Any]:
    """Give a colour from light to dark, for series that have an order, such as layers."""
    darkness = 0.35 + 0.65 * (index + 1) / count
    return {"color": matplotlib.colormaps["Blues"](darkness), "marker": MARKERS[index % len(MARKERS)]}


def legend(owner: Axes | Figure, entries: Mapping[str, Artist], **options: Any) -> None:
    """Label to artist. Labels are set afterwards because matplotlib drops those that start with an underscore."""
    box = owner.legend(list(entries.values()), ["-"] * len(entries), **options)
    for text, label in zip(box.get_texts(), entries, strict=True):
        text.set_text(one_line(label))


def _save_png(figure: Figure, path: Path) -> None:
    """Save with a palette, which takes a third of the bytes: the page embeds every figure."""
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()
    image = Image.frombytes("RGBA", size, pixels).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE)
    image.putpalette([255 if level > 252 else level for level in image.getpalette() or ()])  # averaging dulls white
    image.save(path, "png", dpi=(figure.dpi, figure.dpi))


def save(figure: Figure, stem: Path, formats: Sequence[str] = ("png", "svg")) -> list[Path]:
    """Write `stem.png` and `stem.svg` (or `pdf`), each whole or not at all, with the same bytes on every run."""
    paths = [stem.with_name(f"{stem.name}.{form}") for form in formats]
    with styled():
        for form, path in zip(formats, paths, strict=True):
            with replacing(path) as scratch:
                if form == "png":
                    _save_png(figure, scratch)
                else:
                    figure.savefig(scratch, format=form, metadata=_UNDATED[form])
    return paths
