"""Where a dataset is and how it is read. No preset changes these, so all presets share one ingest."""

from pathlib import Path

from pydantic import PositiveInt

from cxr_curriculum.settings.section import Section


class DatasetSettings(Section):
    """What every layout has. Each layout's own class adds a literal `layout` and its options."""

    root: Path | None = None  # default: <data_dir>/<name>
    frozen: bool = False  # trust that the folder never changes, and skip listing it
    shards: PositiveInt = 8
    encoding: str = "utf-8-sig"
