import grimp
import pytest
from support.artifacts import ROOT

from smoothda._utils.sources import find_imported_files, find_source_files

SOURCE = ROOT / "src"


def get_module_name(path):
    return ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__")


def test_imports_match_grimps_graph():
    graph = grimp.build_graph("smoothda", "smoothda_replication", cache_dir=None)
    for path in SOURCE.rglob("*.py"):
        expected = graph.find_modules_directly_imported_by(get_module_name(path))
        assert set(map(get_module_name, find_imported_files(path))) == expected, path


@pytest.mark.parametrize(
    "statement",
    [
        "lazy from smoothda.scores import score",
        "lazy from smoothda import scores as errors",
        "lazy import smoothda.scores",
        "import smoothda.scores as scores",
        "def load():\n    from smoothda import (\n        scores,  # errors\n    )",
    ],
)
def test_every_form_of_import_is_followed(statement, tmp_path):
    (tmp_path / "module.py").write_text(statement)
    assert find_imported_files(tmp_path / "module.py") == {SOURCE / "smoothda/scores.py"}


def test_job_depends_on_its_numerics_and_not_on_its_figures():
    modules = set(
        map(get_module_name, find_source_files("smoothda_replication.studies.map_consistency.paths"))
    )
    assert "smoothda.filters.transfer" in modules
    assert not any(part in name for name in modules for part in ("figures", "claims", "report"))
