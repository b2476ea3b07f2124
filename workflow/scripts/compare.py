from pathlib import Path

from smoothda_replication.pipeline.jobs.logs import redirect_to_log
from smoothda_replication.pipeline.report.run_report import build_run_report
from smoothda_replication.studies.registry import load_plan

with redirect_to_log(snakemake.log[0]):
    plan = load_plan(snakemake.config, snakemake.params.project)
    Path(snakemake.params.answer).write_text("\n".join(build_run_report(plan)), encoding="utf-8")
