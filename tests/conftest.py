import os

from hypothesis import settings

# The matrices are small, and extra BLAS threads only compete with each other.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


settings.register_profile("reproducible", derandomize=True, database=None, deadline=None)
settings.load_profile("reproducible")


def pytest_addoption(parser):
    parser.addoption("--results", help="check this directory of results instead of the committed summaries")
    parser.addoption("--update-numbers", action="store_true", help="rewrite the baselines of plotted numbers")
