"""The plain SNR integral, one waveform at a time: the oracle for the table."""

import lal
import lalsimulation
import numpy as np

from vamana_core.points import Points, component_masses


def direct_power(waveform, binaries, curves, band=(20.0, 1024.0), step=1 / 32):
    """SNR² face-on and overhead at 1 Gpc, of shape (binary, curve), by the midpoint rule."""
    hertz = np.arange(band[0] + step / 2, band[1], step)
    frequency = lal.CreateREAL8Sequence(len(hertz))
    frequency.data = hertz
    with np.errstate(divide="ignore", invalid="ignore"):
        log_psd = [np.interp(np.log(hertz), np.log(c.frequency), np.log(c.psd)) for c in curves]
    weights = 4 * step * np.exp(-np.array(log_psd))
    chirp_mass = binaries.chirp_mass_source * (1 + binaries.redshift)
    masses = component_masses(chirp_mass * lal.MSUN_SI, binaries.mass_ratio)
    power = []
    for mass_1, mass_2, spin_1, spin_2 in zip(
        *masses, binaries.spin_1z, binaries.spin_2z, strict=True
    ):
        plus, _ = lalsimulation.SimInspiralChooseFDWaveformSequence(
            *(0.0, mass_1, mass_2, 0.0, 0.0, spin_1, 0.0, 0.0, spin_2),
            *(band[0], 1e9 * lal.PC_SI, 0.0, None, getattr(lalsimulation, waveform), frequency),
        )
        power.append(weights @ abs(plus.data.data) ** 2)
    return np.array(power)


def direct_projection(detectors, orientations):
    """F₊²·((1 + cos²ι)/2)² + F×²·cos²ι from LAL, of shape (binary, detector)."""
    responses = [lal.cached_detector_by_prefix[prefix].response for prefix in detectors]
    patterns = [
        [lal.ComputeDetAMResponse(r, longitude, np.arcsin(sine), angle, 0.0) for r in responses]
        for longitude, sine, angle in zip(
            orientations.longitude,
            orientations.sin_latitude,
            orientations.polarization,
            strict=True,
        )
    ]
    plus, cross = np.moveaxis(patterns, -1, 0)
    cosine = orientations.cos_inclination[:, None]
    return (plus * (1 + cosine**2) / 2) ** 2 + (cross * cosine) ** 2


def direct_snr(campaign, binaries, orientations, noise):
    """The network SNR at 1 Gpc."""
    power = direct_power(campaign.waveform, binaries, noise.values(), campaign.frequency_range)
    return np.sqrt((power * direct_projection(noise, orientations)).sum(1))


def random_binaries(rng, size, masses, min_mass_ratio):
    """Log-uniform in total mass, and uniform in mass ratio and spins, at redshift zero."""
    ratio = rng.uniform(min_mass_ratio, 1, size)
    chirp_mass = np.exp(rng.uniform(*np.log(masses), size)) * ratio**0.6 / (1 + ratio) ** 1.2
    spins = rng.uniform(-0.99, 0.99, (2, size))
    return Points(chirp_mass, ratio, *spins, np.zeros(size), np.ones(size))


def direct_precessing_snr(campaign, binaries, orientations, precession, noise, n_nodes=4000):
    """The network SNR at 1 Gpc from all modes at once, by the midpoint rule in ln f."""
    edges = np.geomspace(*campaign.frequency_range, n_nodes + 1)
    hertz = np.sqrt(edges[1:] * edges[:-1])
    frequency = lal.CreateREAL8Sequence(len(hertz))
    frequency.data = hertz
    chirp_mass = binaries.chirp_mass_source * (1 + binaries.redshift)
    masses = np.transpose(component_masses(chirp_mass * lal.MSUN_SI, binaries.mass_ratio))
    weights = {prefix: 4 * np.diff(edges) * curve.inverse(hertz) for prefix, curve in noise.items()}
    power = np.zeros(len(binaries))
    for row, (first, second) in enumerate(precession.in_plane):
        plus, cross = lalsimulation.SimInspiralChooseFDWaveformSequence(
            *(precession.phase[row], *masses[row]),
            *(*first, binaries.spin_1z[row], *second, binaries.spin_2z[row]),
            *(edges[0], 1e9 * lal.PC_SI, np.arccos(orientations.cos_inclination[row])),
            *(None, lalsimulation.IMRPhenomXPHM, frequency),
        )
        for prefix, weight in weights.items():
            patterns = lal.ComputeDetAMResponse(
                lal.cached_detector_by_prefix[prefix].response,
                *(orientations.longitude[row], np.arcsin(orientations.sin_latitude[row])),
                *(orientations.polarization[row], 0.0),
            )
            power[row] += weight @ abs(np.dot(patterns, [plus.data.data, cross.data.data])) ** 2
    return np.sqrt(power)
