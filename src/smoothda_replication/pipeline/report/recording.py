"""Copy a run's results into its committed record. Only the targets named record_* do this."""

from pathlib import Path

from smoothda._utils.files import write_atomically
from smoothda_replication.pipeline.report.article import build_article
from smoothda_replication.pipeline.report.outputs import collect_provenance, format_provenance
from smoothda_replication.pipeline.report.records import (
    DEFAULT_RECORD,
    PROVENANCE_FILE,
    Record,
    compute_fingerprint,
)
from smoothda_replication.pipeline.report.run_report import find_differences, list_recorded_outputs


def write_if_changed(path: Path, content: bytes) -> None:
    if not path.exists() or path.read_bytes() != content:
        with write_atomically(path) as temporary_file:
            temporary_file.write_bytes(content)


def update_record(record: Record) -> list[str]:
    """Replace the files that differ beyond the tolerance, and return the lines that list them."""
    plan = record.plan
    files = list_recorded_outputs(record)
    provenance = collect_provenance(plan)
    differences = find_differences(record, files)
    for difference in differences:
        write_if_changed(difference.committed_file, difference.result_file.read_bytes())

    if record.has_fingerprints:
        for name, entry in provenance["experiments"].items():
            entry["fingerprint"] = compute_fingerprint(plan, name)
    # Fingerprints follow the reference summaries even if the record's own summaries are unchanged.
    if record.has_fingerprints or any(difference.name.suffix == ".nc" for difference in differences):
        write_if_changed(record.directory / PROVENANCE_FILE, format_provenance(provenance))

    if record.relative_directory == DEFAULT_RECORD:
        # Built from the committed files, so that the PDFs change only when those or the text do.
        for name, content in build_article(plan, {name: record.directory / name for name in files}).items():
            write_if_changed(plan.project_directory / "paper" / name, content)
    return [
        f"{len(differences)} of {len(files)} files in {record.relative_directory} were replaced.",
        *(f"  {difference.name}: {difference.description}" for difference in differences),
    ]
