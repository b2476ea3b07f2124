# The slides of Voss.
# src/smoothda_replication/studies/map_consistency/experiments.py lists each experiment's jobs.


use rule summarise_jobs as map_fourdvar with:
    """4D-Var on the flow, under refinement, and against the Kalman smoother"""
    input:
        list_job_files("map_fourdvar"),
    output:
        RESULTS / "summaries/map_fourdvar.nc",
    log:
        RESULTS / "logs/map_fourdvar.log",


use rule summarise_jobs as map_paths with:
    """The conditioned diffusion's minimisers, small balls and norms"""
    input:
        list_job_files("map_paths"),
    output:
        RESULTS / "summaries/map_paths.nc",
    log:
        RESULTS / "logs/map_paths.log",


use rule summarise_jobs as map_diffusion_limits with:
    """The large-sample and small-noise limits for the diffusion"""
    input:
        list_job_files("map_diffusion_limits"),
    output:
        RESULTS / "summaries/map_diffusion_limits.nc",
    log:
        RESULTS / "logs/map_diffusion_limits.log",


use rule summarise_jobs as map_flow_limits with:
    """The large-sample and small-noise limits for the flow, in a short and a long window"""
    input:
        list_job_files("map_flow_limits"),
    output:
        RESULTS / "summaries/map_flow_limits.nc",
    log:
        RESULTS / "logs/map_flow_limits.log",


use rule build_artifacts as map_consistency with:
    """The slides of Voss: figures, tables and verdicts"""
    input:
        summaries=list_summary_files("map_consistency"),
        timings=TIMINGS,
    output:
        list_artifact_files("map_consistency"),
    log:
        RESULTS / "logs/map_consistency.log",
