# Regenerate every figure, table and verdict under results/, and compare them with the committed ones.
# docs/reviewing.md describes the targets, and config/config.yaml holds the settings.

from pathlib import Path

PROJECT = Path(workflow.basedir)


configfile: PROJECT / "config/config.yaml"


include: "workflow/rules/common.smk"
include: "workflow/rules/jobs.smk"
include: "workflow/rules/navier_stokes.smk"
include: "workflow/rules/advection_diffusion.smk"
include: "workflow/rules/map_consistency.smk"
include: "workflow/rules/particle_collapse.smk"
include: "workflow/rules/article.smk"
include: "workflow/rules/records.smk"


# A run of part of the workflow has no ledger, and so no findings to open the report with.
report: str(REPORT_PAGE.resolve() if REPORT_PAGE.exists() else REPORT_GUIDE)


rule all:
    """Compute everything, and compare it with the committed results"""
    default_target: True
    input:
        OUTPUT_FILES,
        rules.provenance.output,
        # The article cites the paper scale beside the default scale, so the paper scale has none.
        [] if PLAN.scale == "paper" else rules.article.output,
    log:
        RESULTS / "logs/all.log",
    localrule: True
    params:
        project=get_project_directory,
        answer=str(ANSWER),
    script:
        "workflow/scripts/compare.py"


onstart:
    ANSWER.unlink(missing_ok=True)
    pending_jobs = [job for job in workflow.dag.needrun_jobs() if job.rule.name == "run_job"]
    seconds_by_file = {
        str(job.output.result): get_job(job.wildcards).estimated_seconds for job in pending_jobs
    }
    write_schedule(SCHEDULE, seconds_by_file, workflow.resource_settings.cores or 1)


onsuccess:
    if ANSWER.exists():
        print(f"\n{ANSWER.read_text(encoding='utf-8')}", flush=True)
