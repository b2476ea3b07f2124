"""Print the seconds that fluidsim takes for STEP_COUNT Euler steps.

Usage: fluidsim_step.py GRID_SIZE STEP_COUNT VISCOSITY DT
This runs on Python 3.14, in an environment without smoothda.
"""

import contextlib
import io
import math
import sys

from timing import measure_min_seconds

grid_size, step_count = map(int, sys.argv[1:3])
viscosity, dt = map(float, sys.argv[3:])

with contextlib.redirect_stdout(io.StringIO()):
    from fluidsim.solvers.ns2d.solver import Simul

    params = Simul.create_default_params()
    params.oper.nx = params.oper.ny = grid_size
    params.oper.Lx = params.oper.Ly = 2 * math.pi
    params.nu_2, params.init_fields.type = viscosity, "noise"
    params.time_stepping.type_time_scheme = "Euler"
    params.time_stepping.USE_CFL, params.time_stepping.deltat0 = False, dt
    params.output.HAS_TO_SAVE = False
    simulation = Simul(params)


def integrate_flow() -> None:
    for _ in range(step_count):
        simulation.time_stepping.one_time_step_computation()


print(measure_min_seconds(integrate_flow, 0.2))
