# The hooks use the tools in the active environment, so they are the versions that CI runs.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: ruff format
        language: system
        types: [python]
      - id: mypy
        name: mypy
        entry: mypy
        language: system
        files: ^src/.*\.py$
        pass_filenames: false
      - id: imports
        name: imports point one way
        entry: lint-imports
        language: system
        files: ^src/.*\.py$
        pass_filenames: false
