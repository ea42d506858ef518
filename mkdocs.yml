site_name: selparity
site_dir: dist/site
use_directory_urls: false
theme:
  name: material
  font: false  # no request to a font server
  features: [content.code.copy]
markdown_extensions: [pymdownx.superfences]
hooks: [scripts/mkdocs_hooks.py]
not_in_nav: /reports/
validation:
  nav:
    omitted_files: warn
  links:
    anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            docstring_section_style: list
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            separate_signature: true
            filters: ["!^_"]
nav:
  - Home: index.md
  - Tutorials:
      - tutorial-port.md
      - tutorial-guard.md
      - tutorial-study.md
      - tutorial-analysis.md
  - Setup:
      - installing.md
      - r.md
  - Checking code:
      - checking-a-port.md
      - comparing.md
      - battery.md
      - verdicts.md
      - baselines.md
  - Analysing data:
      - analysing.md
      - worked-examples.md
      - saved-models.md
      - from-r.md
      - formulas.md
      - families.md
      - files.md
      - sparse.md
  - Studies:
      - studies.md
      - designs.md
      - long-studies.md
      - bundled-studies.md
      - reports.md
      - result-format.md
  - What is computed:
      - methods.md
      - penalised.md
      - other-penalties.md
      - tuning.md
      - benchmarks.md
  - Reference:
      - api.md
      - glossary.md
  - Development:
      - contributing.md
      - architecture.md
      - extending.md
