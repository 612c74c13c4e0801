import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr
from matplotlib.text import Text

from tests.workflow.results.stores import EVENTS, LABEL, run_exact, vamana
from tests.workflow.small_study import contents, write_inputs, write_study
from vamana_core.errors import InputError
from vamana_workflow.report.overlays import read_overlay
from vamana_workflow.report.population_figures import plot_distribution
from vamana_workflow.report.verdict import judge
from vamana_workflow.reporting import write_report
from vamana_workflow.results import open_results
from vamana_workflow.running import run_study
from vamana_workflow.significance import peak_significance

# The manual lists every figure.
_MANUAL = (Path(__file__).parents[3] / "docs" / "reports.md").read_text(encoding="utf-8")
_LISTED = _MANUAL.partition("| File in `figures/`")[2].partition("\n\n")[0]
FIGURE_NAMES = re.findall(r"`([a-z-]+)`(?=,| \|)", _LISTED)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def values(self, tag, attribute):
        return [found[attribute] for name, found in self.tags if name == tag]


@pytest.fixture(scope="module")
def report(store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    (folder / "figures").mkdir()
    (folder / "figures" / "mine.png").touch()
    (folder / "$x_{$.csv").write_text("chirp_mass_source,rate\n10,1\n40,0.1\n")
    before = contents(store)
    result = vamana("report", store, "--output", folder, "--overlay", folder / "$x_{$.csv")
    assert (result.exit_code, result.stderr) == (0, "")
    assert result.stdout == f"{folder / 'index.html'}\n"
    assert contents(store) == before
    return folder


def test_the_page_holds_every_figure_and_needs_no_other_file(report):
    page = Page((report / "index.html").read_text())
    names = page.values("figure", "id")
    assert set(names) == set(FIGURE_NAMES) - {"significance", "models"}
    assert all(source.startswith("data:image/png") for source in page.values("img", "src"))
    files = {f"{name}.{form}" for name in names for form in ("pdf", "png")}
    assert {path.name for path in (report / "figures").iterdir()} == files | {"mine.png"}
    assert all(b"/Type3" not in path.read_bytes() for path in report.glob("figures/*.pdf"))


def test_a_label_stays_text_and_the_verdict_comes_first(report):
    page = Page((report / "index.html").read_text())
    assert LABEL in page.text
    assert "script" not in [tag for tag, _ in page.tags]
    assert page.values("section", "id")[0] == "verdict"


def test_a_marked_fit_and_an_overlay_are_named_in_the_figure_as_plain_text(unconverged):
    curves = open_results(unconverged).fit().distribution("chirp_mass_source")
    mine = xr.Dataset(
        {"density": ("chirp_mass_source", [0.1, 0.01])}, {"chirp_mass_source": [10, 30]}
    ).assign_attrs(label="_$a$")
    figure = plot_distribution(curves, overlays=[mine])
    plain = [text.get_text() for text in figure.findobj(Text) if not text.get_parse_math()]
    assert "_$a$" in plain
    assert any(text.endswith(": not converged") for text in plain)
    assert any(list(line.get_ydata()) == [0.1, 0.01] for line in figure.axes[0].lines)
    with pytest.raises(InputError, match="density"):
        plot_distribution(curves, overlays=[mine.rename(density="rate")])


def test_overlays_are_read_as_people_write_them(tmp_path):
    path = tmp_path / "Model 2.1.csv"
    path.write_text("My model\n\nMass_Ratio;Density\n1;2,5\n0,2;0,5\n")
    overlay = read_overlay(path)
    assert overlay.attrs["label"] == "Model 2.1"
    np.testing.assert_array_equal(
        [overlay["mass_ratio"], overlay["density"]], [[0.2, 1], [0.5, 2.5]]
    )
    path.write_text("mass_ratio,p\n1,2\n0.5,1\n")
    with pytest.raises(InputError, match=r"Model 2\.1\.csv.*density or rate"):
        read_overlay(path)


@pytest.mark.parametrize(
    ("shown", "other", "options", "status", "remedy"),
    [
        ({}, {}, {}, "pass", ""),
        ({"converged": False}, {}, {}, "fail", "max_updates"),
        ({}, {"converged": False}, {}, "caution", "max_updates"),
        ({"variance_limited": True, "variance_factor": 3.2}, {}, {}, "fail", "3.2 times"),
        ({}, {"variance_limited": True}, {}, "caution", "times as many"),
        ({}, {}, {"variance": 2.5}, "caution", "max_variance = 1"),
        ({}, {}, {"checks": {"chi_eff": {"p_value": 0.001}}}, "fail", "effective spin"),
        ({"share_outside_coverage": 0.2}, {}, {}, "caution", "extrapolation"),
        ({}, {}, {"unfinished": 1}, "caution", "again"),
        ({}, {}, {"effective_samples": {"a": 900, "b": 10.5}}, "pass", ""),
        ({}, {}, {"effective_samples": {"a": 900, "b": 9.5}}, "caution", "more samples"),
    ],
)
def test_verdict(store, shown, other, options, status, remedy):
    sound = {"converged": True, "variance_limited": False, "share_outside_coverage": 0.0}
    first, second = (row | sound for row in open_results(store).rows)
    usual = {"unfinished": 0, "variance": 0.1, "checks": {"chi_eff": {"p_value": 0.4}}}
    verdict = judge([first | shown], [first | shown, second | other], **usual | options)
    assert verdict.status == status
    assert remedy in " ".join(finding.remedy for finding in verdict.findings)


@pytest.mark.slow
def test_an_unconverged_study_with_no_selection_is_reported_as_such(unconverged, tmp_path):
    page = Page(write_report(unconverged, tmp_path).read_text())
    assert "Do not rely" in page.text
    assert "highest evidence" not in page.text
    assert "rate" not in page.values("figure", "id")
    assert set(page.values("img", "src")).isdisjoint({"x"})
    assert any(name in page.text for name in EVENTS)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["prior", "exact prior", "one event", "one component"])
def test_unusual_stores_are_reported_and_exported(kind, tmp_path):
    store = tmp_path / "exact.zarr"
    if kind == "exact prior":
        run_exact(tmp_path, prior_only=True)
    else:
        brief = {"sampler": {"evidence": False, "max_updates": 500}}
        changes = {
            "prior": {"sampler": {"prior_only": True}},
            "one event": {"catalog": {"include": ["GW150911"]}} | brief,
            "one component": {"models": {"mixture": {"n_components": 1}}} | brief,
        }
        run_study(write_study(write_inputs(tmp_path), **changes[kind]), store, serial=True)
    for command in ("report", "export"):
        result = vamana(command, store)
        assert (result.exit_code, result.stderr) == (0, "")
    text = (tmp_path / "exact-report" / "index.html").read_text()
    assert ("draws from the prior" in text) == ("prior" in kind)
    assert ("prior only" in (tmp_path / "exact-export" / "numbers.tex").read_text()) == (
        "prior" in kind
    )
    with h5py.File(tmp_path / "exact-export" / "popsummary.h5") as file:
        assert ("hyperparameter_samples" in file["prior"]) == ("prior" in kind)


@pytest.mark.slow
def test_the_page_opens_offline_in_chromium(copy, tmp_path):
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not installed")
    peak_significance(copy, catalogues=1, serial=True)
    alone = tmp_path / "alone.html"
    text = write_report(copy, tmp_path / "report", fit="average").read_text()

    def visit(page):
        # The page's policy allows no script, so a second page frames it and looks inside.
        alone.write_text(page)
        (tmp_path / "probe.html").write_text(
            '<iframe src="alone.html" onload="document.body.textContent = `widths ${[...this.'
            'contentDocument.images].map(image => image.naturalWidth)} end`"></iframe>'
        )
        options = ["--headless", "--no-sandbox", "--allow-file-access-from-files", "--dump-dom"]
        options += ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-background-networking"]
        options += ["--enable-logging=stderr", f"--user-data-dir={tmp_path / 'profile'}"]
        command = [chromium, *options, (tmp_path / "probe.html").as_uri()]
        run = subprocess.run(command, capture_output=True, text=True, check=True, timeout=300)
        widths = re.search(r"widths ([\d,]+) end", run.stdout)[1].split(",")
        return list(map(int, widths)), re.findall(r".*CONSOLE.*", run.stderr)

    widths, messages = visit(text)
    assert (len(widths), messages) == (len(FIGURE_NAMES) - 1, [])  # one model has no `models`
    assert min(widths) > 1000
    widths, messages = visit(text.replace('src="data:image/png;base64,', 'src="lost', 1))
    assert min(widths) == 0
    assert messages
