import sys

import numpy as np
import pytest

from tests.workflow.small_study import write_inputs, write_study
from vamana_workflow import InputError, check_study, open_results, read_table, run_study
from vamana_workflow.check_text import format_check

pytestmark = pytest.mark.filterwarnings("ignore:the variance of ln L")

FIXED = {"min_mass": 5, "max_mass": 90, "peak_share": 0, "peak_mean": 30, "peak_std": 3}
FIXED |= {"taper_width": 0, "beta": 1}
SOURCE = """
import numpy as np

class Law:
    priors = {"alpha": (-4, 12)}
    mass_range = (5, 90)

    def masses(self, mass_1_source, mass_ratio, alpha):
        primary = mass_1_source**-alpha * (1 - alpha) / (90 ** (1 - alpha) - 5 ** (1 - alpha))
        q_min = 5 / mass_1_source
        return np.where(mass_ratio > q_min, primary * 2 * mass_ratio / (1 - q_min**2), 0)
"""


@pytest.fixture
def folder(tmp_path):
    (write_inputs(tmp_path) / "law.py").write_text(SOURCE)
    return tmp_path


def study_of(folder, sampler=None, **models):
    return write_study(folder, models={"mixture": None, **models}, sampler=sampler or {})


@pytest.mark.slow
def test_a_class_and_the_built_in_that_it_copies_have_one_evidence(folder):
    study = study_of(
        folder,
        {"evidence_error": 0.06},
        own={"kind": "law:Law", "priors": {"kappa": [0, 3]}},
        built_in={"kind": "Power-Law-Peak", "priors": FIXED | {"kappa": [0, 3]}},
    )
    table = run_study(study, folder / "store", serial=True)
    assert table["converged"].all()
    assert abs(np.diff(table["log_evidence"])) < 4 * np.hypot(*table["log_evidence_error"].values)

    (folder / "law.py").write_text("raise SystemExit('imported')")
    assert read_table(folder / "store")["kind"].values.tolist() == ["law:Law", "power_law_peak"]
    (own,), (built_in,) = (
        open_results(folder / "store").fit(n).parameters() for n in table["model"].values
    )
    assert 0 <= own["kappa"].min() < own["kappa"].max() <= 3
    assert (built_in["max_mass"] == 90).all()


@pytest.mark.slow
def test_workers_are_sent_the_source(folder):
    study = study_of(folder, {"evidence": False}, own={"kind": "law:Law"})
    here, there = (
        run_study(study, folder / name, **where)
        for name, where in (("here", {"serial": True}), ("there", {"workers": 1}))
    )
    assert here.identical(there)
    assert "law" not in sys.modules


def test_the_source_is_part_of_the_identity_and_its_line_ends_are_not(folder):
    def identity(source):
        (folder / "law.py").write_bytes(source.encode())
        return check_study(study_of(folder, own={"kind": "law:Law"})).plan.fits[0].identity

    assert identity(SOURCE) == identity("\ufeff" + SOURCE.replace("\n", "\r\n"))
    assert identity(SOURCE) != identity(SOURCE.replace("2 * mass_ratio", "2.0 * mass_ratio"))


def test_check_shows_every_kind_of_model(folder):
    study = study_of(
        folder,
        own={"kind": "law.py:Law", "priors": {"kappa": 2}},
        masses={"kind": "component_mass_mixture", "n_components": [2, 3]},
        chirp={"priors": {"q_min": 0.2, "chirp_mass_mean": 20}},
    )
    text = " ".join(format_check(check_study(study)).split())
    for part in (
        "normalised to 0.",
        "kappa 2 fixed",
        "N = 2, 3",
        "q_min 0.2 fixed",
        "Fits to run: 4",
    ):
        assert part in text


@pytest.mark.parametrize(
    ("model", "source", "message"),
    [
        ({"kind": "lore:Law"}, SOURCE, "no file .*lore.py, and no installed module"),
        ({"kind": "law:"}, SOURCE, "is not module:Class"),
        ({"kind": "law"}, SOURCE, 'kind .law. is unknown.*"module:Class"'),
        ({"kind": "law:Law"}, SOURCE + "def", "not valid Python"),
        ({"kind": "law:Law"}, "import helper\n" + SOURCE, "line 1 imports helper"),
        ({"kind": "law:Law"}, SOURCE.replace("2 * mass", "3 * mass"), "integrates to 1.5"),
        ({"kind": "law:Law", "priors": {"alfa": 1}}, SOURCE, "Did you mean 'alpha'"),
        ({"kind": "law:Law", "n_components": 3}, SOURCE, "This kind of model has none"),
        ({"kind": "power_law_peak", "priors": "gwtc3"}, SOURCE, "should be a table"),
        ({"kind": "component_mass_mixture", "r_eff": 0.2}, SOURCE, "This kind of model has none"),
    ],
)
def test_mistakes_are_refused_before_any_store_is_made(folder, model, source, message):
    (folder / "law.py").write_text(source)
    (folder / "helper.py").write_text("")
    with pytest.raises(InputError, match=f"models.own.*{message}"):
        run_study(study_of(folder, own=model), folder / "store", serial=True)
    assert not (folder / "store").exists()
