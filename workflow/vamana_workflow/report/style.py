"""The look that all figures share: a journal's column widths, type and colours."""

import io
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

import matplotlib
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from vamana_workflow.fit_names import titled

__all__ = [
    "BLUE",
    "COLOURS",
    "COLUMN",
    "GREY",
    "ORANGE",
    "PAGE",
    "RED",
    "axis_label",
    "draw_band",
    "legend",
    "log_axis",
    "new_figure",
    "render",
    "short",
    "short_title",
    "stamp",
    "styled",
    "value_label",
]

# Okabe and Ito's colours, which the colour-blind can tell apart.
BLUE, ORANGE, GREY, RED = "#0072B2", "#E69F00", "#555555", "#C43C00"
COLOURS = (BLUE, ORANGE, "#009E73", "#CC79A7", "#56B4E9", RED, "#000000")

COLUMN, PAGE = 3.4, 7.0  # inches
_DPI = 300
_TICKS = [(40, (1, 2, 5)), (6, (1, 2, 3, 5)), (0, (1, 1.5, 2, 3, 4, 5, 7))]  # by an axis's span
_MAX_LABEL = 48
_STYLE: dict[Any, Any] = {
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "font.size": 9,
    "mathtext.fontset": "stix",
    "axes.linewidth": 0.6,
    "axes.xmargin": 0.04,
    "lines.linewidth": 1.1,
    "legend.fontsize": 7.5,
    "legend.frameon": False,
    "legend.handlelength": 1.6,
    "legend.labelspacing": 0.25,
    "hatch.linewidth": 0.4,
    "pdf.fonttype": 42,  # journals refuse Type 3
    "xtick.top": True,
    "ytick.right": True,
} | {
    f"{axis}tick.{key}": value
    for axis in "xy"
    for key, value in {"direction": "in", "major.width": 0.6, "minor.width": 0.4}.items()
}
_SYMBOLS = {
    "chirp_mass_source": (r"\mathcal{M}", "Chirp mass"),
    "mass_1_source": ("m_1", "Primary mass"),
    "mass_2_source": ("m_2", "Secondary mass"),
    "mass_ratio": ("q", "Mass ratio"),
    "aligned_spin": ("s_z", "Aligned spin"),
    "chi_eff": (r"\chi_\mathrm{eff}", "Effective spin"),
    "redshift": ("z", "Redshift"),
}
Arguments = ParamSpec("Arguments")


def styled(function: Callable[Arguments, Any]) -> Callable[Arguments, Any]:
    """Run in this style, whatever the user's own settings, and leave those as they were."""

    @wraps(function)
    def in_style(*arguments: Arguments.args, **options: Arguments.kwargs) -> Any:
        with matplotlib.rc_context():
            matplotlib.rcdefaults()
            matplotlib.rcParams.update(_STYLE)
            return function(*arguments, **options)

    return in_style


def new_figure(panels: int = 1, *, wide: bool = False, **options: Any) -> tuple[Figure, list[Axes]]:
    """One column wide, or a page wide for a row of panels."""
    size = (PAGE, 2.5 if panels < 3 else 2.1) if panels > 1 else (COLUMN, 2.6)
    figure = Figure((PAGE, 3.0) if wide else size, layout="constrained")
    return figure, list(figure.subplots(1, panels, squeeze=False, **options)[0])


def axis_label(quantity: str) -> str:
    """A quantity's name, symbol and unit."""
    symbol, name = _SYMBOLS[quantity]
    return f"{name} ${symbol}$" + (r" [$M_\odot$]" if quantity.endswith("_source") else "")


def value_label(quantity: str, kind: str) -> str:
    """The label of its ``density`` or its ``rate``."""
    symbol = _SYMBOLS[quantity][0]
    per_mass = r"M_\odot^{-1}" if quantity.endswith("_source") else ""
    if kind == "density":
        return f"$p({symbol})$" + (f" [${per_mass}$]" if per_mass else "")
    rate = "R(z)" if quantity == "redshift" else rf"\mathrm{{d}}R/\mathrm{{d}}{symbol}"
    return rf"${rate}$ [$\mathrm{{Gpc^{{-3}}\,yr^{{-1}}}}\,{per_mass}$]"


def log_axis(axes: Axes, which: str, low: float, high: float) -> None:
    """A logarithmic axis, with plain numbers unless it spans many decades."""
    axes.set(**{f"{which}scale": "log", f"{which}lim": (low, high)})
    if high / low < 300:
        axis = axes.xaxis if which == "x" else axes.yaxis
        steps = next(steps for least, steps in _TICKS if high / low > least)
        axis.set_major_locator(LogLocator(subs=steps))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_formatter(NullFormatter())


def draw_band(
    axes: Axes, band: xr.DataArray, colour: str, *, inner: bool = True
) -> tuple[Any, Any]:
    """A median with its 90% and 50% bands. Returns what stands for them in a legend."""
    (along,) = set(band.dims) - {"quantile"}
    x, at = band[along].to_numpy(), dict(zip(band["quantile"].values, band.values, strict=True))
    outer = axes.fill_between(x, at[0.05], at[0.95], color=colour, alpha=0.2, linewidth=0)
    if inner:
        axes.fill_between(x, at[0.25], at[0.75], color=colour, alpha=0.25, linewidth=0)
    return outer, axes.plot(x, at[0.5], color=colour)[0]


def short(text: str, limit: int = _MAX_LABEL) -> str:
    """A user's text, with its middle left out if it is long."""
    return text if len(text) <= limit else f"{text[: limit // 2 - 1]}…{text[-(limit // 2) :]}"


def short_title(result: xr.Dataset | xr.DataArray) -> str:
    """The fit that a summary is of, with its marks, for a legend."""
    return titled(short(result.attrs.get("fit", ""), 32), result.attrs.get("marks", ""))


def legend(
    owner: Axes | Figure, entries: list[tuple[Any, str]], *, math: bool = False, **options: Any
) -> None:
    """A legend whose labels stay text unless ``math``, since users write some of them."""
    handles, labels = zip(*entries, strict=True)
    for text, label in zip(
        owner.legend(handles, ["."] * len(labels), **options).get_texts(), labels, strict=True
    ):
        text.set(text=label, parse_math=math)


def stamp(figure: Figure, result: xr.Dataset | xr.DataArray) -> None:
    """Mark a figure of a fit that cannot be taken at face value, and say what it is limited to."""
    attributes, parts = result.attrs, []
    if marks := attributes.get("marks"):
        parts.append(f"{short(attributes['fit'], 32)}: {marks}")
    if where := attributes.get("where"):
        parts.append(where)
    if attributes.get("redshift"):
        parts.append(f"z = {attributes['redshift']:g}")
    if parts:
        colour = RED if marks else "black"
        figure.suptitle("\n".join(parts), color=colour, size=8, parse_math=False)


@styled
def render(figure: Figure) -> dict[str, bytes]:
    """The figure as ``png`` and ``pdf``. The same figure gives the same bytes."""
    files = {}
    options: dict[str, Any] = {
        "png": {"pil_kwargs": {"compress_level": 3}},
        "pdf": {"metadata": {"CreationDate": None}},
    }
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.filterwarnings("ignore", "Glyph .* missing")  # of a label in another script
        figure.set_dpi(_DPI)
        if engine := figure.get_layout_engine():  # once, and not again for each format
            engine.execute(figure)
            figure.set_layout_engine(None)
        for form, extra in options.items():
            figure.savefig(stream := io.BytesIO(), format=form, dpi=_DPI, **extra)
            files[form] = stream.getvalue()
    return files
