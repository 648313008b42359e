"""The `cxr` command. Each subcommand lives in `commands/` and imports what is heavy only when it runs."""

import logging
import sys

import typer

from cxr_curriculum.commands.check import check, fetch
from cxr_curriculum.commands.import_model import import_model
from cxr_curriculum.commands.init import init
from cxr_curriculum.commands.inspect import inspect
from cxr_curriculum.commands.label import label
from cxr_curriculum.commands.predict import predict
from cxr_curriculum.commands.running import clean, estimate, keep, status
from cxr_curriculum.commands.score import compare, score
from cxr_curriculum.commands.selftest.command import selftest
from cxr_curriculum.errors import UserError

app = typer.Typer(
    help="Tools beside the cxr-curriculum workflow.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (init, check, fetch, selftest, clean, keep, status, estimate, inspect, label, score, compare, predict):
    app.command()(command)
app.command("import")(import_model)


def main() -> None:
    logging.basicConfig(format="%(levelname)s: %(message)s")
    try:
        app()
    except UserError as error:
        sys.exit(f"Error: {error}")
    except RuntimeError as error:
        if "home directory" not in str(error):
            raise
        sys.exit("Error: a path names the home of an unknown user. For your own, start it with ~/.")
    except OSError as error:
        sys.exit(f"Error: {error.filename or 'a file'}: {error.strerror or error}. Check the path and the disk.")
