# The only rules that change committed files. The default target runs none of them.


rule record_results:
    """Replace the committed results of this scale or seed, where they differ"""
    input:
        require_config(
            find_record_directory(PLAN),
            "no overrides, and another seed only at the default scale",
            [*OUTPUT_FILES, *rules.provenance.output],
        ),
    log:
        RESULTS / "logs/record_results.log",
    localrule: True
    params:
        project=get_project_directory,
        answer=str(ANSWER),
    script:
        "../scripts/record_results.py"


use rule record_results as record_verdicts with:
    """Replace the committed summaries and verdicts of another seed"""
    input:
        require_config(
            find_record_directory(PLAN) and not PLAN.has_default_seed,
            "--config seed=N and no other change",
            [*OUTPUT_FILES, *rules.provenance.output],
        ),


rule record_timings:
    """Time the samplers of the first paper's Table 1. Use an idle machine"""
    input:
        require_config(PLAN.label == "default", "the default configuration", []),
    log:
        RESULTS / "logs/record_timings.log",
    localrule: True
    params:
        project=get_project_directory,
    script:
        "../scripts/record_timings.py"


rule catalogue:
    """Write docs/catalogue.md and the manifest of codecheck.yml"""
    input:
        require_config(PLAN.label == "default", "the default configuration", [TIMINGS]),
    log:
        RESULTS / "logs/catalogue.log",
    localrule: True
    params:
        descriptions={name: workflow.get_rule(name).docstring for name in PLAN.experiments},
        project=get_project_directory,
    script:
        "../scripts/write_catalogue.py"
