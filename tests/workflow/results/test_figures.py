import numpy as np
import pytest
import xarray as xr
from matplotlib.contour import ContourSet
from matplotlib.text import Text

from vamana_core.errors import InputError
from vamana_workflow.report.joint_figures import plot_corner
from vamana_workflow.report.model_figures import plot_against_components
from vamana_workflow.report.style import render


def numbers(fit, **columns):
    return xr.Dataset({k: ("draw", v) for k, v in columns.items()}, attrs={"fit": fit, "marks": ""})


@pytest.mark.parametrize("correlation", [0, 0.95])
def test_a_corners_outline_holds_nine_tenths(correlation):
    rng = np.random.default_rng(0)
    draws = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], 24_000)
    figure = plot_corner(numbers("a", x=draws[:4000, 0], y=draws[:4000, 1]))
    (outline,) = (each for each in figure.findobj(ContourSet) if not each.filled)
    assert outline.get_paths()[0].contains_points(draws[4000:]).mean() == pytest.approx(
        0.9, abs=0.03
    )


def test_a_corner_overlays_what_fits_share_and_keeps_names_as_text():
    a, b, c = np.random.default_rng(0).normal(size=(3, 200))
    first, second = numbers("$x_{$", a=a, b=b, **{"$c_{$": c}), numbers("other", a=a + 1, b=b, d=c)
    figure = plot_corner([first, second])
    assert [len(axes.patches) + len(axes.collections) // 2 for axes in figure.axes] == [
        2,
        2,
        2,
        1,
        1,
        1,
    ]
    plain = {text.get_text() for text in figure.findobj(Text) if not text.get_parse_math()}
    assert {"$x_{$", "$c_{$"} < plain
    assert render(figure)["pdf"].startswith(b"%PDF")
    with pytest.raises(InputError, match="no fit has 'e'"):
        plot_corner([first, second], names=["d", "e"])


@pytest.mark.parametrize("rows", [[0, 1, 2, 3], [2, 3]])
def test_models_with_no_components_lie_under_their_labels(rows):
    columns = {
        "model": ["mixture", "mixture", "peak", "mine"],
        "kind": ["chirp_mass_mixture", "chirp_mass_mixture", "power_law_peak", "a:B"],
        "n_components": [5, 4, 1, 1],
        "r_eff": [0.0] * 4,
        "converged": [True] * 4,
        "variance_limited": [False] * 4,
        "value": [1.0, 2.0, 3.0, 4.0],
    }
    table = xr.Dataset({name: ("fit", column) for name, column in columns.items()}).isel(fit=rows)
    value = table["value"]
    *mixtures, named = plot_against_components(table, value - 1, value, value + 1, "ln Z").axes
    assert [label.get_text() for label in named.get_xticklabels()] == ["peak", "mine"]
    assert named.lines[-1].get_ydata().tolist() == [3, 4]
    assert [axes.lines[-1].get_xydata().tolist() for axes in mixtures] == [[[4, 2], [5, 1]]] * (
        0 in rows
    )
