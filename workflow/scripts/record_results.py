from pathlib import Path

from smoothda_replication.pipeline.jobs.logs import redirect_to_log
from smoothda_replication.pipeline.report.recording import update_record
from smoothda_replication.pipeline.report.records import Record
from smoothda_replication.studies.registry import load_plan

with redirect_to_log(snakemake.log[0]):
    plan = load_plan(snakemake.config, snakemake.params.project)
    Path(snakemake.params.answer).write_text("\n".join(update_record(Record(plan))), encoding="utf-8")
