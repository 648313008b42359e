"""The check that a Snakefile makes of its `configfile`."""

from pathlib import Path

from cxr_curriculum.config.parsing import read_settings
from cxr_curriculum.errors import stop_on_mistake


@stop_on_mistake()
def checked(path: str | Path) -> str | Path:
    """Refuse what Snakemake's own reader would take: a repeated key, or a file past the limits."""
    read_settings(Path(path))
    return path
