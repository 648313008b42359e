"""`cxr import`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Released(StrEnum):
    r2gen = "r2gen"
    r2gen_cmn = "r2gen_cmn"


def import_model(
    method: Annotated[Released, typer.Argument(help="Whose code saved the checkpoint.")],
    checkpoint: Annotated[Path, typer.Argument(help="Its .pth file. No code in it is run.")],
    annotation: Annotated[Path, typer.Option(help="The annotation.json that it was trained on, for its words.")],
    out: Annotated[Path, typer.Option(help="A new folder for the export.")],
    min_word_count: Annotated[
        int | None, typer.Option(help="Its --threshold. Default: 3 for IU X-Ray, 10 for MIMIC-CXR.", min=1)
    ] = None,
    max_tokens: Annotated[
        int | None,
        typer.Option(help="Its --max_seq_length. Default: 60 for IU X-Ray, 100 for MIMIC-CXR.", min=2, max=5000),
    ] = None,
    heads: Annotated[int, typer.Option(help="Its --num_heads.", min=1)] = 8,
    nearest: Annotated[int, typer.Option(help="Its --topk, for r2gen_cmn.", min=1)] = 32,
) -> None:
    """Turn a checkpoint of R2Gen's or R2GenCMN's own code into an export, for `cxr predict`."""
    from cxr_curriculum.prediction.importing import TrainedWith, import_checkpoint

    flags = TrainedWith(min_word_count, max_tokens, heads, nearest)
    export = import_checkpoint(method.value, checkpoint.expanduser(), annotation.expanduser(), out.expanduser(), flags)
    print(f"Wrote {out}: {export.description}, for {export.dataset}. It reads {export.views} image(s) of a study.")
