site_name: metaradar
strict: true
use_directory_urls: false  # so that site/index.html opens without a server
hooks: [docs/hooks.py]
exclude_docs: hooks.py

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start: index.md
  - Overview: overview.md
  - Tutorials:
      - A raw capture to tracks: tutorial-capture.md
      - Your encoder to a ranked sweep: tutorial-encoder.md
      - Your vehicles to labelled tracks: tutorial-vehicles.md
  - Guides:
      - Detect in your recording: recordings.md
      - Several antennas: antennas.md
      - Tracking: tracking.md
      - Recognise groups: groups.md
      - Train and sweep: training.md
      - Fine-tuning: fine-tuning.md
      - Parts of your own: own-parts.md
      - The simulator: simulator.md
      - How the detectors work: detection.md
  - Results:
      - Detection: results-detection.md
      - Groups: results-groups.md
      - The IfCMD paper: reproduction-ifcmd.md
      - The group paper: reproduction-groups.md
      - Speed: speed.md
  - Reference:
      - Glossary: glossary.md
      - Python API: api.md
      - Configuration: configuration.md
      - File formats: formats.md
      - Architecture: architecture.md
      - Contributing: contributing.md
      - Changelog: changelog.md

theme:
  name: readthedocs

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            docstring_section_style: list
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_source: false

markdown_extensions:
  - toc: {permalink: true, toc_depth: 3}
  - pymdownx.arithmatex: {generic: true}
  - pymdownx.superfences:
      custom_fences:
        - {name: math, class: arithmatex, format: !!python/object/apply:pymdownx.arithmatex.arithmatex_fenced_format {kwds: {mode: generic}}}

extra_javascript:
  - https://unpkg.com/mathjax@3/es5/tex-mml-chtml.js
