from smoothda_replication.pipeline.jobs.logs import redirect_to_log
from smoothda_replication.pipeline.jobs.timings import record_timings
from smoothda_replication.pipeline.plan import TIMINGS_FILE
from smoothda_replication.studies.registry import load_plan

with redirect_to_log(snakemake.log[0]):
    plan = load_plan(snakemake.config, snakemake.params.project)
    kernels = {}
    for name, study_plan in plan.studies.items():
        if study_plan.study.build_timed_kernels:
            kernels |= study_plan.study.build_timed_kernels(plan.create_context(name))
    record_timings(kernels, plan.project_directory / TIMINGS_FILE)
