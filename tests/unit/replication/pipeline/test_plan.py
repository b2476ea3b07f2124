"""Validation of config/config.yaml and of the overrides."""

import pytest
from support.artifacts import ROOT
from support.checkouts import copy_project, replace_text

from smoothda_replication.studies.registry import load_plan


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"scael": "smoke"}, "scael is not a setting or a study. Did you mean scale"),
        ({"scale": "huge"}, "huge is not a scale"),
        ({"navier_stokes": {"nosie": "1"}}, "nosie is not a setting of navier_stokes. Did you mean noise"),
        ({"navier_stokes": {"n": "33"}}, "navier_stokes.n = 33: .* multiple of 2"),
        ({"navier_stokes": {"noise": "-1"}}, "navier_stokes.noise"),
        ({"navier_stokes": {"noise": "nan"}}, "navier_stokes.noise = nan: .* finite"),
        ({"navier_stokes": {"alpha_range": ["4", "1"]}}, r"alpha_range must be strictly increasing, got \(4"),
        ({"navier_stokes": {"meshes": ["16", "33"]}}, "meshes = 33"),
        ({"navier_stokes": {"chaotic_dt": 0.03}}, "chaotic_interval must be a multiple of chaotic_dt = 0.03"),
        ({"navier_stokes": {"chaotic_truths": 1}}, "chaotic_truths"),
        ({"map_consistency": {"windows": [0.1, 0.25]}}, "windows must be a multiple"),
        ({"particle_collapse": {"observations": 1}}, "particle_collapse.observations = 1"),
        ({"particle_collapse": {"observations": 256, "modes": 256}}, "modes must exceed"),
        (
            {"navier_stokes": {"stationary_viscosity": 0.02}},
            "with these settings of navier_stokes, .* blew up",
        ),
        ({"map_consistency": {"windows": [0.1, 3]}}, "with these settings of map_consistency, .* blew up"),
        ({"map_consistency": {"meshes": [16, 16]}}, "in increasing order"),
        ({"navier_stokes": 3}, "navier_stokes must be a mapping"),
        ({"seed": "abc"}, "seed = abc"),
        ({"seed": -1}, "seed = -1"),
        ({"reuse": "maybe"}, "reuse = maybe"),
    ],
)
def test_invalid_override_is_rejected_by_name(config, message):
    with pytest.raises(ValueError, match=message):
        load_plan(config, ROOT).check_stability()


@pytest.mark.parametrize(
    ("original", "replacement", "message"),
    [
        ("origin: recalled", "origin: guessed", "studies.map_consistency.settings.start.origin = guessed"),
        ("smoke: 12\n", "smok: 12\n", "navier_stokes.settings.n.smok"),
        ("      alpha_rho:", "      alpha_step:", "navier_stokes.alpha_rho is missing"),
        ("value: 0.999\n", "value: 1.5\n", "navier_stokes.stationary_rho = 1.5"),
        ("  particle_collapse:\n", "  particles:\n", "particles is not a study"),
    ],
)
def test_invalid_config_file_is_rejected_by_name(original, replacement, message, tmp_path):
    replace_text(copy_project(tmp_path) / "config/config.yaml", original, replacement)
    with pytest.raises(ValueError, match=message):
        load_plan({}, tmp_path)


def test_only_changed_values_get_a_separate_results_directory():
    same, changed = (load_plan({"navier_stokes": {"noise": value}}, ROOT) for value in ("0.2", "0.3"))
    assert same.label == "default" != changed.label
    assert changed.studies["navier_stokes"].settings.noise == 0.3
