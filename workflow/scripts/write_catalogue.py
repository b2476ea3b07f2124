from smoothda_replication.pipeline.jobs.logs import redirect_to_log
from smoothda_replication.pipeline.report.catalogue import write_catalogue
from smoothda_replication.studies.registry import load_plan

with redirect_to_log(snakemake.log[0]):
    plan = load_plan(snakemake.config, snakemake.params.project)
    write_catalogue(plan, snakemake.params.descriptions)
