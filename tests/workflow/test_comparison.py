import csv
import io
import math

import pytest

from vamana_workflow import format_table, read_table
from vamana_workflow.store import open_for_writing
from vamana_workflow.store.layout import save_fit, save_study

SAMPLER = {"target_ess": 1000, "evidence": True, "evidence_error": 0.1}
SAMPLER |= {"chains": 4, "max_updates": 100}
ROW = {
    "kind": "chirp_mass_mixture",
    **{"model": "mixture", "n_components": 10, "r_eff": 0.2, "dataset": "a", "max_variance": 1.0},
    **{"rate_05": 11.2, "rate_median": 27.0, "rate_95": 149.3},
    **{"ess": 12000.0, "r_hat": 1.001, "chains_agree": True},
    **{"chains": 4, "updates": 100, "evidence_updates": 100},
    **{"log_evidence": -530.0, "log_evidence_error": 0.03, "evidence_reliable": True},
    **{"variance_limited": False, "variance_source": "injections", "variance_factor": 2.5},
}


def table_of(path, *changes, unfinished=0):
    rows = {f"fits/{index}": ROW | change for index, change in enumerate(changes)}
    entries = [(row["model"], group) for group, row in rows.items()]
    with open_for_writing(path) as store:
        save_study(store, {"sampler": SAMPLER}, {}, entries + [("x", "fits/x")] * unfinished)
        for group, row in rows.items():
            description = {"row": row, "sampler": SAMPLER}
            save_fit(store, group, {}, replicates=None, description=description, checkpoint={})
    return read_table(path)


def test_bayes_factors_stay_within_one_likelihood(tmp_path):
    table = table_of(
        tmp_path,
        {},
        {"log_evidence": -532.0, "log_evidence_error": 0.04},
        {"log_evidence": -40.0, "dataset": "b"},
        {"log_evidence": -500.0, "max_variance": 4.0},
        {"log_evidence": math.nan, "evidence_reliable": False},
    )
    assert table["log_bayes_factor"].values == pytest.approx([0, -2, 0, 0, math.nan], nan_ok=True)
    assert table["log_bayes_factor_error"].values[:2] == pytest.approx([0, 0.05])
    assert table["preferred"].values.tolist() == [True, False, False, False, False]
    assert format_table(table).count("Dataset") == 3


def test_no_fit_is_preferred_while_a_rival_awaits_its_evidence(tmp_path):
    awaiting = {"log_evidence": math.nan, "evidence_reliable": False, "evidence_updates": 0}
    with pytest.warns(UserWarning, match="before its targets rose"):
        table = table_of(tmp_path, {}, {"log_evidence": -540.0}, awaiting)
    assert not table["preferred"].any()


@pytest.mark.parametrize(
    ("flaw", "mark", "remedy"),
    [
        ({"ess": 999.0}, "U", "max_updates"),
        ({"chains_agree": False}, "U", "max_updates"),
        ({"log_evidence_error": 0.11}, "U", "max_updates"),
        ({"evidence_reliable": False}, "U", "max_updates"),
        ({"variance_limited": True}, "V", "injections"),
    ],
)
def test_a_flagged_fit_is_marked_and_never_preferred(tmp_path, flaw, mark, remedy):
    table = table_of(tmp_path, flaw, {"log_evidence": -535.0})
    assert not table["preferred"].any()
    for form in ("text", "markdown", "latex"):
        text = format_table(table, form)
        assert (
            next(line for line in text.splitlines() if "-530" in line.replace("$", ""))
            .rstrip(" |\\")
            .endswith(mark)
        )
        assert remedy in text


def test_labels_stay_text_and_the_text_fits_a_terminal(tmp_path):
    labels = ["007", "1e3", 'a|b_c & 5%, "d"', "long " * 30 + "label"]
    table = table_of(tmp_path, *({"model": label} for label in labels))
    assert [
        row["model"] for row in csv.DictReader(io.StringIO(format_table(table, "csv")))
    ] == labels
    assert "| 007 |" in format_table(table, "markdown")
    assert r"| a\|b_c \& 5%" in format_table(table, "markdown")
    assert r"a\textbar{}b\_c \& 5\%" in format_table(table, "latex")
    assert "-530.00±0.03" in format_table(table)
    assert max(map(len, format_table(table).splitlines())) <= 80


def test_unfinished_fits_are_left_out_with_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="1 of the study's 3 fits"):
        table = table_of(tmp_path, {}, {"log_evidence": -540.0}, unfinished=1)
    assert table.sizes == {"fit": 2} and not table["preferred"].any()
