import sys
from pathlib import Path

from smoothda_replication.pipeline.jobs.compute import run_workflow_job
from smoothda_replication.pipeline.jobs.logs import redirect_to_log
from smoothda_replication.pipeline.jobs.progress import format_progress
from smoothda_replication.pipeline.jobs.provenance import write_environment

progress = format_progress(Path(snakemake.params.schedule))
print(f"{progress} {snakemake.wildcards.experiment}: {snakemake.wildcards.job}", file=sys.stderr)
with redirect_to_log(snakemake.log[0]):
    write_environment(Path(snakemake.output.environment), Path(snakemake.params.project))
    run_workflow_job(snakemake.params, Path(snakemake.output.result))
