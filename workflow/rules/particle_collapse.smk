# The slides of Robinson, Grooms and Kleiber.
# src/smoothda_replication/studies/particle_collapse/experiments.py lists each experiment's jobs.


use rule summarise_jobs as pf_theory with:
    """τ², spectra and refinement, from the exact Kalman filter"""
    input:
        list_job_files("pf_theory"),
    output:
        RESULTS / "summaries/pf_theory.nc",
    log:
        RESULTS / "logs/pf_theory.log",


use rule summarise_jobs as pf_examples with:
    """Collapse, weighted ensembles, smoothing, and convergence to the exact filter"""
    input:
        list_job_files("pf_examples"),
    output:
        RESULTS / "summaries/pf_examples.nc",
    log:
        RESULTS / "logs/pf_examples.log",


use rule summarise_jobs as pf_scaling with:
    """The ensemble that one step needs, against τ²"""
    input:
        list_job_files("pf_scaling"),
    output:
        RESULTS / "summaries/pf_scaling.nc",
    log:
        RESULTS / "logs/pf_scaling.log",


use rule summarise_jobs as pf_sweep with:
    """ESS, RMSE and CRPS against ℓ², paired over truths"""
    input:
        list_job_files("pf_sweep"),
    output:
        RESULTS / "summaries/pf_sweep.nc",
    log:
        RESULTS / "logs/pf_sweep.log",


use rule summarise_jobs as pf_remedies with:
    """The generalized R with the optimal proposal and localisation, on the circle and at scattered stations"""
    input:
        list_job_files("pf_remedies"),
    output:
        RESULTS / "summaries/pf_remedies.nc",
    log:
        RESULTS / "logs/pf_remedies.log",


use rule build_artifacts as particle_collapse with:
    """The slides of Robinson, Grooms and Kleiber: figures, tables and verdicts"""
    input:
        summaries=list_summary_files("particle_collapse"),
        timings=TIMINGS,
    output:
        list_artifact_files("particle_collapse"),
    log:
        RESULTS / "logs/particle_collapse.log",
