# The hooks use the pinned tools in .venv, so they agree with CI. Install them with: ./run pre-commit install
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ./run ruff check
        language: unsupported
        types_or: [python, jupyter]
      - id: ruff-format
        name: ruff format
        entry: ./run ruff format
        language: unsupported
        types_or: [python, jupyter]
      - id: snakefmt
        name: snakefmt
        entry: ./run snakefmt
        language: unsupported
        files: (^Snakefile|\.smk)$
      - id: mypy
        name: mypy
        entry: ./run mypy
        language: unsupported
        files: ^src/
        pass_filenames: false
      - id: import-linter
        name: import-linter
        entry: ./run lint-imports
        language: unsupported
        files: ^src/
        pass_filenames: false
