import numpy as np
import pytest

from tests.workflow.small_study import write_inputs, write_study
from vamana_core.detection.noise import lal_noise_curve
from vamana_core.errors import InputError
from vamana_workflow.check_text import format_check
from vamana_workflow.checking import check_study
from vamana_workflow.configuration import Study, load_study
from vamana_workflow.inputs import read_selection

CURVE = "aLIGOMidHighSensitivityP1200087"


def study_with(folder, semi_analytic, **keys):
    selection = {"injections": None, "semi_analytic": semi_analytic, **keys}
    return write_study(folder, selection=selection)


def test_paper_is_the_empty_table_and_survives_the_store(tmp_path):
    study = load_study(study_with(tmp_path, " Paper"))
    assert study == load_study(study_with(tmp_path, {}))
    assert [epoch.days for epoch in study.selection.semi_analytic.epochs] == [166.6, 183.3]
    stored = Study.model_validate(study.model_dump(mode="json"))
    assert stored.selection == study.selection


def test_a_file_gives_what_its_name_does_and_days_scale_the_weights(tmp_path):
    curve = lal_noise_curve(CURVE)
    np.savetxt(tmp_path / "asd.txt", np.c_[curve.frequency, np.sqrt(curve.psd)])
    found = []
    for epoch in ({"days": 10, "psd": CURVE}, {"days": 30, "asd": {"H1": "asd.txt"}}):
        path = study_with(tmp_path, {"n_points": 3000, "epochs": [epoch]})
        found.append(read_selection(load_study(path)))
    (named, no_sources), (filed, sources) = found
    assert (list(no_sources), list(sources)) == ([], ["asd.txt"])
    assert 2900 < len(named) <= 3000
    assert filed.weight == pytest.approx(3 * named.weight, rel=1e-6)


@pytest.mark.parametrize(
    ("table", "keys", "message"),
    [
        (True, {}, 'Give "paper"'),
        ({}, {"injections": "found.hdf"}, "exactly one of"),
        ({}, {"snr_threshold": 9}, r"Set snr_threshold in \[selection.semi_analytic\]"),
        ({"n_points": 10**9}, {}, "n_points"),
        ({"epochs": [{"days": 1}]}, {}, "needs one noise curve"),
        ({"epochs": [{"days": 1, "asd": {"H1": CURVE, "L1": CURVE}}]}, {}, "names 2 detectors"),
        ({"epochs": [{"days": 1, "asd": "aLIGOMid"}]}, {}, "Did you mean"),
        ({"frequency_range": [2, 100]}, {}, "epoch 1 covers"),
    ],
)
def test_mistakes_are_named(tmp_path, table, keys, message):
    with pytest.raises(InputError, match=message):
        read_selection(load_study(study_with(tmp_path, table, **keys)))


@pytest.mark.filterwarnings("ignore:the variance of ln L")
def test_check_describes_it(tmp_path):
    path = study_with(write_inputs(tmp_path), {"n_points": 4096, "snr_threshold": 7})
    text = " ".join(format_check(check_study(path)).split())
    assert "weighted points of the semi-analytic detection probability" in text
    assert "SNR above 7" in text
    assert f"183.3 days of {CURVE}" in text
