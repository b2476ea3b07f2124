from pathlib import Path

from smoothda_replication.pipeline.jobs.logs import redirect_to_log
from smoothda_replication.pipeline.report.outputs import collect_provenance, format_provenance
from smoothda_replication.studies.registry import load_plan

with redirect_to_log(snakemake.log[0]):
    plan = load_plan(snakemake.config, snakemake.params.project)
    Path(snakemake.output[0]).write_bytes(format_provenance(collect_provenance(plan)))
