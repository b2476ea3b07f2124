from smoothda_replication.pipeline.jobs.logs import redirect_to_log
from smoothda_replication.pipeline.report.figures import save_figures
from smoothda_replication.pipeline.report.tables import build_study_tables, write_tables
from smoothda_replication.studies.registry import load_plan

with redirect_to_log(snakemake.log[0]):
    plan = load_plan(snakemake.config, snakemake.params.project)
    study = plan.studies[snakemake.params.study].study
    summary = plan.load_summary(study.name, plan.results_directory)
    write_tables(build_study_tables(study, summary), plan.results_directory / study.name / "tables")
    save_figures(study, summary, plan.results_directory / study.name / "figures")
