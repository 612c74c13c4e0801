"""The cheap likelihood only guides the sampler, but a poor one would make it slow."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.core import plain
from vamana_core.compiled import compiled, lean
from vamana_core.fast_math import EXP2_CONSTANTS, LEAST, floored_exp2
from vamana_core.likelihood.halves import halve
from vamana_core.likelihood.rough import sum_roughly
from vamana_core.likelihood.table import BLOCK, sorted_rows, subset
from vamana_core.sampling.target import Target, Walker

DATASET = plain.toy_dataset(n_samples=3000, n_injections=20_000)
TARGET = Target(DATASET, plain.mixture(2))
POSITIONS = np.array([plain.A, plain.C], float)


@compiled
def read_all(halves, out):
    for column in range(len(out)):
        for i in range(out.shape[1]):
            out[column, i] = halves[column, i]


@compiled
def powers(exponents, constants):
    return np.array([floored_exp2(x, constants) for x in exponents])


@lean
def _rough_sums(kernel, screen, row):
    kernel.prepare(row, screen.table, screen.constants[0])
    term = kernel.term(screen.constants[0], screen.table)
    sum_roughly(term, screen.constants[0], screen.table, screen.halves, screen.totals)


@compiled
def rough_sums(kernel, screen, row):
    _rough_sums(kernel, screen, row)
    return screen.totals.copy()


@given(seed=st.integers(0, 2**32), n_columns=st.integers(1, 7))
def test_halves_keep_three_digits(seed, n_columns):
    rng = np.random.default_rng(seed)
    columns = (rng.normal(size=(n_columns, 50)) * 10.0 ** rng.integers(-6, 7, 50)).astype("f4")
    columns[:, 0] = 0
    found = np.empty_like(columns)
    read_all(halve(columns, np.empty((-(-n_columns // 2), 50), np.int32)), found)
    np.testing.assert_allclose(found, columns, rtol=0.004, atol=1e-37)


def test_the_quick_power_of_two_is_close_and_right_on_average():
    exponents = np.random.default_rng(0).uniform(-59, 1, 100_000).astype("f4")
    error = powers(exponents, EXP2_CONSTANTS) / np.exp2(exponents, dtype=float) - 1
    assert abs(error).max() < 1e-5
    assert abs(error.mean()) < 1e-6
    assert powers(np.float32([-1e6]), EXP2_CONSTANTS) == pytest.approx(LEAST, rel=1e-5, abs=0)


def test_squared_shares_are_those_of_the_plain_density():
    found, starts = Walker(TARGET).squared_shares(POSITIONS), BLOCK * TARGET.table.starts
    for start, (_, points) in zip(starts, DATASET.groups(), strict=False):
        points = points[sorted_rows(points)]
        terms = points.weight * np.exp([plain.log_density(each, points) for each in POSITIONS])
        expected = ((terms / terms.sum(1, keepdims=True)) ** 2).sum(0)
        np.testing.assert_allclose(found[start:][: len(points)], expected, rtol=1e-3, atol=1e-15)


@given(seed=st.integers(0, 2**32), spread=st.floats(0, 20))
def test_any_importance_gives_whole_blocks_of_distinct_points(seed, spread):
    squares = np.random.default_rng(seed).lognormal(0, spread / 2, len(TARGET.table.log2_weight))
    rows, inclusion = TARGET.thinner.choose(squares)
    assert (np.diff(rows) > 0).all()
    assert ((inclusion > 0) & (inclusion <= 1)).all()
    sizes = np.diff(np.searchsorted(rows, BLOCK * TARGET.table.starts))
    np.testing.assert_array_equal(
        sizes, BLOCK * np.diff(subset(TARGET.table, rows, inclusion).starts)
    )
    assert sizes.max() < len(DATASET.injections) / 4


def test_rough_sums_over_a_learnt_subset_are_near_the_plain_ones():
    learnt = TARGET.thinner.choose(Walker(TARGET).squared_shares(POSITIONS[:1]))
    walker = Walker(TARGET, {"thinned": learnt})
    found = sum(row[0] * rough_sums(walker.kernel, walker.work.screen, row) for row in POSITIONS[0])
    expected = plain.likelihood(POSITIONS[0], DATASET)[2]
    # 192 independent points would err by 7%, were they all of one weight.
    np.testing.assert_allclose(np.log(found) + TARGET.table.log_scale, expected, atol=0.07)
