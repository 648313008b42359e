"""What the self-contained pages share: their templates' environment, and images inside the page."""

import base64
import io
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image


def templates(*folders: Path, **options: Any) -> Environment:
    """The templates in these folders, with every value escaped."""
    return Environment(loader=FileSystemLoader(folders), autoescape=True, undefined=StrictUndefined, **options)


def jpeg(pixels: np.ndarray, longest_side: int | None = None, **options: Any) -> bytes:
    picture, content = Image.fromarray(pixels), io.BytesIO()
    if longest_side:
        picture.thumbnail((longest_side, longest_side))
    picture.save(content, "JPEG", **options)
    return content.getvalue()


def data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
