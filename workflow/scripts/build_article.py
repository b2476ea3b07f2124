from smoothda_replication.pipeline.jobs.logs import redirect_to_log
from smoothda_replication.pipeline.report.article import build_article
from smoothda_replication.pipeline.report.outputs import list_output_files
from smoothda_replication.studies.registry import load_plan

with redirect_to_log(snakemake.log[0]):
    plan = load_plan(snakemake.config, snakemake.params.project)
    for name, content in build_article(plan, list_output_files(plan)).items():
        (plan.results_directory / name).write_bytes(content)
