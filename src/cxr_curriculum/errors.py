"""The one exception that is shown to users without a traceback."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class UserError(Exception):
    """A mistake that the user can put right. The message names the file, the cause and the remedy."""


def import_failure(error: ImportError) -> str:
    """The first sentence of why a library could not be imported."""
    return " ".join(str(error.__cause__ or error).split()).partition(". ")[0]


@contextmanager
def stop_on_mistake() -> Iterator[None]:
    """For code that runs while the DAG is built: Snakemake would show a traceback, but lets an exit through."""
    try:
        yield
    except UserError as error:
        sys.exit(f"Error: {error}")
