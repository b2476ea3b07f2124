"""Display labels and published values used by the figures, tables and claims."""

from smoothda_replication.studies.particle_collapse.scenarios import SCENARIOS
from smoothda_replication.studies.particle_collapse.settings import ParticleSettings

BEST_INTERPRETATION = "k = 0 at rest"
#: τ² on the slides, by error covariance.
PUBLISHED_TAU2 = {"true": 87, "white": 162, "generalized": 16}
COVARIANCE_LABELS = {
    "true": "true R",
    "white": "white R",
    "generalized": "generalized R",
    "matched": "R true at large scales",
}
FILTER_LABELS = {
    "standard": "standard",
    "optimal": "optimal proposal",
    "local": "local",
    "both": "optimal and local",
    "ensemble Kalman": "ensemble Kalman",
    "local ensemble Kalman": "local ensemble Kalman",
}
SPECTRUM_LABELS = {"weak": "many weak directions", "slides": "the slides' spectrum"}


def format_scenario_label(settings: ParticleSettings, scenario_name: str) -> str:
    dimension_count, station_count, noise_fraction, _ = SCENARIOS[scenario_name]
    domain = "circle" if dimension_count == 1 else "plane"
    return f"{domain}, {station_count} points, γ² = {noise_fraction * settings.noise:.2g}"
