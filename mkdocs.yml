site_name: cxr-curriculum
theme: {name: readthedocs, highlightjs: false}
use_directory_urls: false # so that site/ can be read from the disk

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start: [index.md, tutorial.md, tutorial-loss.md]
  - How to:
      - datasets.md
      - own-data.md
      - experiments.md
      - curricula.md
      - learning.md
      - images.md
      - training-data.md
      - rewards.md
      - extending.md
      - cluster.md
      - report.md
      - errors.md
      - review.md
      - compare.md
      - export.md
      - tracking.md
  - Reference: [settings.md, pipeline.md, ingest.md, labels.md, scoring.md, architecture.md]
  - Methods and results: [cmcl.md, git-cxr.md, baselines.md, warm-start.md, vlm.md, encoder.md, beyond.md, results.md, performance.md]
