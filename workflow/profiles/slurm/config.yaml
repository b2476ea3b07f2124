# Each submitted rule requests its memory and run time, and doubles both at each retry.
# Add your account and partition under default-resources.
executor: slurm
jobs: 64
latency-wait: 30
rerun-incomplete: true
retries: 2
default-resources:
  mem_mb: 1000
  runtime: 10
