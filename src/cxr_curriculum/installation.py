"""Where the workflow's own files are, in a checkout or in an installed wheel."""

from pathlib import Path

VERSION = "0.2.0"

PACKAGE = Path(__file__).resolve().parent
PROJECT = PACKAGE / "project" if (PACKAGE / "project").is_dir() else PACKAGE.parents[1]
PRESETS = PROJECT / "presets"
ENVIRONMENT = PROJECT / "envs" / "pipeline.yaml"
RULES = PROJECT / "workflow" / "rules"
SCRIPTS = PROJECT / "workflow" / "scripts"
