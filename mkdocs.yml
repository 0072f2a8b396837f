site_name: Evenhand
site_description: Fairness audits for machine learning, with intervals that hold
site_dir: build/site
strict: true
use_directory_urls: false
exclude_docs: |
  *.py
  __pycache__/
hooks: [docs/site_hooks.py]
watch: [README.md, CHANGELOG.md, src]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # The theme would fetch its fonts from Google.
  features: [content.code.copy, navigation.footer, search.highlight]

markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 2 }

plugins:
  - search:
      separator: '[\s\-,:!=\[\]()"`/.]+'
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
            extensions: [docs/api_extensions.py]
            filters: ["!^_", "!^model_"]
            line_length: 90
            members_order: alphabetical
            merge_init_into_class: true
            separate_signature: true
            show_attribute_values: false
            show_bases: false
            show_labels: false
            show_if_no_docstring: true
            show_root_toc_entry: false
            show_source: false

nav:
  - Start: index.md
  - Data scientists:
      - audit.md
      - criteria.md
      - measuring.md
      - causes.md
      - constrained.md
      - mitigation.md
      - paired.md
      - migrating.md
  - Lenders:
      - lending.md
      - adjusted.md
      - matching.md
      - probabilities.md
      - search.md
  - Hiring auditors:
      - hiring.md
      - impact.md
      - funnels.md
      - law144.md
  - Review boards:
      - release.md
      - policy.md
      - reports.md
  - Platform engineers:
      - monitoring.md
      - alerts.md
      - batches.md
      - stores.md
      - pipelines.md
  - Recommender engineers:
      - recommenders.md
      - movielens.md
  - Your data:
      - What the data means: data.md
      - files.md
      - repeats.md
      - tags.md
  - Reference:
      - methods.md
      - performance.md
      - formats.md
      - API:
          - api.md
          - api/evenhand.md
          - api/metrics.md
          - api/mitigate.md
          - api/ranking.md
          - api/result.md
      - CHANGELOG.md
  - Contributors:
      - architecture.md
      - CONTRIBUTING.md
