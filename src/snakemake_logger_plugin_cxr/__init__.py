"""Snakemake finds a logger plugin by the name of its package. profiles/default turns this one on."""

from typing import Any

from snakemake_interface_logger_plugins.base import LogHandlerBase


class LogHandler(LogHandlerBase):
    def __new__(cls, *arguments: Any) -> Any:
        """Snakemake imports every plugin for every workflow, so the pipeline is imported only when it is wanted."""
        from cxr_curriculum.engine.terminal import Terminal

        return Terminal(*arguments)
