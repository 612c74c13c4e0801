from dataclasses import replace

import numpy as np
import pytest
from astropy.cosmology import Planck15
from scipy.integrate import quad

from tests.core import plain
from vamana_core.cosmology import named_cosmology
from vamana_core.dataset import Event, make_dataset
from vamana_core.distributions import power_law_pdf, power_law_quantile, spin_pdf
from vamana_core.errors import InputError
from vamana_core.points import Points, component_masses
from vamana_core.reference import fit_reference
from vamana_core.sampling_prior import (
    PosteriorSamples,
    SamplingPrior,
    aligned_spin_density,
    weigh_samples,
)


def test_cosmology_agrees_with_astropy():
    cosmology, z = named_cosmology("planck15"), np.geomspace(1e-4, 900, 30)
    distance = Planck15.luminosity_distance(z).to_value("Gpc")
    volume = 4 * np.pi * Planck15.differential_comoving_volume(z).to_value("Gpc3/sr")
    slope = Planck15.luminosity_distance(z * 1.00001) - Planck15.luminosity_distance(z * 0.99999)
    np.testing.assert_allclose(cosmology.luminosity_distance(z), distance, rtol=1e-8)
    np.testing.assert_allclose(cosmology.redshift(distance), z, rtol=1e-8)
    np.testing.assert_allclose(cosmology.merger_volume(z), volume / (1 + z), rtol=1e-8)
    np.testing.assert_allclose(
        cosmology.distance_derivative(z), slope.to_value("Gpc") / (2e-5 * z), rtol=1e-6
    )


def test_aligned_spin_density_integrates_to_one():
    area, _ = quad(aligned_spin_density, -1, 1, (0.8,), points=[-0.8, 0, 0.8])
    assert area == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("distance", ["euclidean", "source_frame", "comoving_volume"])
@pytest.mark.parametrize(
    "masses", ["detector_components", "source_components", "detector_chirp_mass_ratio"]
)
def test_sampling_prior_is_the_jacobian_of_its_uniform_variables(masses, distance):
    def uniform_variables(theta):
        chirp_mass, q, z = theta
        source = np.array(component_masses(chirp_mass, q))
        pair = {
            "detector_components": source * (1 + z),
            "source_components": source,
            "detector_chirp_mass_ratio": [chirp_mass * (1 + z), q],
        }[masses]
        if distance == "euclidean":
            return np.array([*pair, Planck15.luminosity_distance(z).to_value("Gpc") ** 3 / 3])
        power = distance == "source_frame"
        shell = lambda x: Planck15.differential_comoving_volume(x).value / (1 + x) ** power  # noqa: E731
        return np.array([*pair, 4e-9 * np.pi * quad(shell, 0, z)[0]])

    theta = np.array([20, 0.6, 0.7])
    rows = [(uniform_variables(theta + h) - uniform_variables(theta - h)) for h in 1e-4 * np.eye(3)]
    expected = abs(np.linalg.det(np.array(rows) / 2e-4)) * np.log(0.9 / 0.3) ** 2 / 1.8**2
    points = Points(*np.array([[20, 0.6, 0.3, -0.3, 0.7, 1]]).T)
    density = SamplingPrior(masses, distance, 0.9).density(points, named_cosmology("Planck15"))
    assert density == pytest.approx(expected, rel=1e-5)


def test_spins_swap_with_masses_and_weights_stay_finite():
    columns = np.array([[30, 20, 500, 0.1, 0.4], [20, 30, 500, 0.4, 0.1], [30, 20, 500, 0, 1.0]])
    points = weigh_samples(
        PosteriorSamples(*columns.T),
        SamplingPrior("detector_components", "euclidean"),
        named_cosmology("Planck15"),
    )
    assert all(column[0] == column[1] for column in points.columns().values())
    assert points.weight[0] > 0
    assert points.weight[2] == 0


def test_samples_outside_the_injections_weigh_zero():
    dataset = plain.toy_dataset(masses=(4.2, 30))
    samples, injections = dataset.events[0].samples, dataset.injections
    inside = samples.mass_ratio >= injections.mass_ratio.min()
    for mass, span in zip(
        *[
            (p.chirp_mass_source, *component_masses(p.chirp_mass_source, p.mass_ratio))
            for p in (samples, injections)
        ],
        strict=True,
    ):
        inside &= (span.min() <= mass) & (mass <= span.max())
    assert len(samples) == 1000
    assert 0.1 < inside.mean() < 0.9
    np.testing.assert_array_equal(samples.weight > 0, inside)


def test_an_event_beyond_the_injections_is_refused():
    with pytest.raises(InputError, match=r"event1: .* Exclude the event"):
        plain.toy_dataset(masses=(10, 90))


def test_an_event_outside_the_reference_is_named():
    dataset = plain.toy_dataset(n_injections=0)
    extreme = replace(dataset.events[2].samples, mass_ratio=np.full(1000, 0.05))
    with pytest.raises(InputError, match="extreme: no point lies within the reference"):
        fit_reference(make_dataset([*dataset.events, Event("extreme", extreme)], None))


def test_reference_recovers_a_population_of_exact_observations():
    rng, n = np.random.default_rng(2), 2000
    points = Points(
        power_law_quantile(rng.random(n), 2.5, 8, 46),
        power_law_quantile(rng.random(n), -2, 0.1, 1),
        *rng.normal(0.1, 0.2, (2, n)),
        np.zeros(n),
        np.ones(n),
    )
    fit = fit_reference(make_dataset([Event(str(i), points[i : i + 1]) for i in range(n)], None))
    # Four standard errors of each maximum-likelihood estimate.
    assert fit.chirp_mass_slope == pytest.approx(2.5, abs=0.2)
    assert fit.q_slope == pytest.approx(-2, abs=0.28)
    assert fit.spin_mean == pytest.approx(0.1, abs=0.013)
    assert fit.spin_std == pytest.approx(0.2, abs=0.009)
    mass_shape = (fit.chirp_mass_slope, fit.chirp_mass_low, fit.chirp_mass_high)
    density = (
        power_law_pdf(points.chirp_mass_source, *mass_shape)
        * power_law_pdf(points.mass_ratio, fit.q_slope, 0.1, 1)
        * spin_pdf(points.spin_1z, fit.spin_mean, fit.spin_std)
        * spin_pdf(points.spin_2z, fit.spin_mean, fit.spin_std)
    )
    assert fit.log_likelihood == pytest.approx(np.log(density).sum(), abs=1e-6)


@pytest.mark.parametrize("name", ["spin_1z", "spin_2z", "redshift"])
def test_injections_that_stop_short_of_the_events_are_refused(name):
    whole = plain.toy_dataset(n_samples=100, n_injections=2000)
    narrow = whole.injections[abs(getattr(whole.injections, name)) < 0.2]
    with pytest.raises(InputError, match=f"beyond the found injections, whose {name} runs"):
        make_dataset(whole.events, narrow)
