import os
from importlib.util import find_spec

import numpy as np
import pytest
from scipy import stats

from tests.workflow.emulator.tables import SPIN_STD, rate_of, simulations, spin_mean_of
from tests.workflow.small_study import contents
from vamana_core.emulator.channel import EmulatedChannel
from vamana_core.models.channel import Binaries, evaluate
from vamana_workflow import InputError, emulate, read_emulator
from vamana_workflow.emulator import primordial
from vamana_workflow.graph.checkpoints import Workspace

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def extra():
    if not (find_spec("jax") and find_spec("optax")):
        report = pytest.fail if os.environ.get("CI") else pytest.skip
        report("no JAX: install the extra `emulator`")


def test_a_users_table_gives_its_known_population(tmp_path):
    simulations(100, 2000).to_csv(tmp_path / "table.csv", index=False)
    scores = emulate(tmp_path / "trained", tmp_path / "table.csv", steps=1000)
    emulator, _ = read_emulator(tmp_path / "trained")
    channel = EmulatedChannel(emulator.space.ranges, emulator, True, True)
    assert max(scores.distances.values()) < 1.5 * scores.noise_distance

    rng, size = np.random.default_rng(1), 20_000
    for peak, kappa in (19.0, 2.4), (30.0, 0.6):
        masses = stats.lognorm(0.3, scale=peak)
        mass, ratio = masses.rvs(size, rng), rng.random(size) ** (1 / 3)
        spins = stats.norm(spin_mean_of(mass), np.hypot(SPIN_STD, 0.05))
        chi_eff, redshift = spins.rvs(size, rng), rng.uniform(0.3, 1, size)
        at, values = (
            Binaries(mass, ratio, chi_eff, chi_eff, redshift),
            {"peak": peak, "kappa": kappa},
        )
        found_masses, found_spins, growth = (
            np.log(evaluate(method(at), values, size))
            for method in (channel.masses, channel.spin, channel.growth)
        )
        # KL divergences. Ignoring the weights would give 0.07, and the smoothing 0.013.
        assert abs(np.mean(masses.logpdf(mass) + np.log(3 * ratio**2) - found_masses)) < 0.01
        assert abs(np.mean(spins.logpdf(chi_eff) - found_spins)) < 0.005
        # Few mergers are near, so the slope is known far better than the level.
        slope, level = np.polyfit(np.log1p(redshift), growth, 1)
        assert slope == pytest.approx(kappa, abs=0.25) and abs(level) < 0.25
        assert channel.rate(values) == pytest.approx(rate_of(peak, kappa), rel=1e-3)


def test_training_resumes_to_the_same_weights(tmp_path, monkeypatch):
    options = {"n_simulations": 12, "n_mergers": 100, "steps": 500}
    emulate(tmp_path / "whole", **options, workers=1)

    save, saves = Workspace.save, []

    def interrupted(workspace, name, record):
        save(workspace, name, record)
        saves.append((name, record["rounds"]))
        if record["rounds"] == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(Workspace, "save", interrupted)
    for _ in ("flow", "rate"):
        with pytest.raises(KeyboardInterrupt):
            emulate(tmp_path / "parts", **options, serial=True)
        monkeypatch.setattr(primordial, "simulate_block", None)
    scores = emulate(tmp_path / "parts", **options, serial=True)
    assert len(set(saves)) == len(saves)
    assert contents(tmp_path / "parts") == (finished := contents(tmp_path / "whole"))

    assert emulate(tmp_path / "parts", **options, serial=True) == scores
    with pytest.raises(InputError, match="other simulations or settings"):
        emulate(tmp_path / "parts", **options, seed=2, serial=True)
    assert contents(tmp_path / "parts") == finished
