# The three steps of every study: run jobs, summarise each experiment, and build the figures and tables.
# The studies' rule files specialise the last two.


rule run_job:
    """Call one job's function with its arguments and its study's settings"""
    output:
        result=RESULTS / "jobs/{experiment}/{job}.nc",
        environment=RESULTS / "jobs/{experiment}/{job}.json",
    log:
        RESULTS / "logs/{experiment}/{job}.log",
    benchmark:
        RESULTS / "benchmarks/{experiment}/{job}.tsv"
    priority: compute_job_priority
    resources:
        mem_mb=lambda wildcards, attempt: scale_by_attempt(1500, attempt),
        runtime=lambda wildcards, attempt: scale_by_attempt(
            10 + round(get_job(wildcards).estimated_seconds / 6), attempt
        ),
    params:
        function=lambda wildcards: get_import_path(get_job(wildcards).call.func),
        arguments=lambda wildcards: get_job(wildcards).call.keywords,
        study=lambda wildcards: get_study_plan(wildcards).study.name,
        settings=lambda wildcards: get_study_plan(wildcards).settings.model_dump(mode="json"),
        settings_type=lambda wildcards: get_import_path(get_study_plan(wildcards).study.settings_type),
        seed=PLAN.seed,
        scale=PLAN.scale,
        # Reruns the job when a module that it imports or a numerical library's version changes.
        source_digest=lambda wildcards: compute_source_digest(
            f"{PIPELINE}.jobs.compute", get_job(wildcards).call.func.__module__
        ),
        chain_directory=str(RESULTS / "chains/{experiment}/{job}"),
        schedule=str(SCHEDULE),
        project=get_project_directory,
    script:
        "../scripts/run_job.py"


rule summarise_jobs:
    """Template: merge the results of an experiment's jobs into its summary"""
    log:
        RESULTS / "logs/summarise_jobs.log",
    priority: TOP_PRIORITY
    localrule: True
    script:
        "../scripts/summarise_jobs.py"


rule build_artifacts:
    """Template: draw a study's figures, build its tables and evaluate its claims"""
    log:
        RESULTS / "logs/build_artifacts.log",
    priority: TOP_PRIORITY
    resources:
        mem_mb=lambda wildcards, attempt: scale_by_attempt(1500, attempt),
        runtime=lambda wildcards, attempt: scale_by_attempt(10, attempt),
    params:
        study=lambda wildcards, output: get_study_name(output),
        source_digest=lambda wildcards, output: compute_source_digest(
            f"smoothda_replication.studies.{get_study_name(output)}.study",
            f"{PIPELINE}.report.figures",
            f"{PIPELINE}.report.tables",
        ),
        project=get_project_directory,
    script:
        "../scripts/build_artifacts.py"
