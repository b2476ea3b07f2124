"""The four studies of the three works."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from smoothda_replication.pipeline.plan import Plan
from smoothda_replication.studies.advection_diffusion.study import STUDY as ADVECTION_DIFFUSION
from smoothda_replication.studies.map_consistency.study import STUDY as MAP_CONSISTENCY
from smoothda_replication.studies.navier_stokes.study import STUDY as NAVIER_STOKES
from smoothda_replication.studies.particle_collapse.study import STUDY as PARTICLE_COLLAPSE

STUDIES = [NAVIER_STOKES, ADVECTION_DIFFUSION, MAP_CONSISTENCY, PARTICLE_COLLAPSE]


def load_plan(config: Mapping[str, Any], project_directory: str | Path) -> Plan:
    """Return the validated plan of all studies for `config`."""
    return Plan(STUDIES, config, Path(project_directory))
