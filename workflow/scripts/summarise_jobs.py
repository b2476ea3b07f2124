from pathlib import Path

from smoothda_replication.pipeline.jobs.aggregation import merge_job_results
from smoothda_replication.pipeline.jobs.logs import redirect_to_log

with redirect_to_log(snakemake.log[0]):
    merge_job_results([Path(file) for file in snakemake.input], Path(snakemake.output[0]))
