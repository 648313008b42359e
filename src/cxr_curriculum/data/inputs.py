"""What a model or a score reads beside its examples, and digests of just the part that some examples use."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from cxr_curriculum.data.needs import PER_IMAGE
from cxr_curriculum.data.text.words import sentence_words
from cxr_curriculum.runtime.store.files import content_of, remembered
from cxr_curriculum.storage import read_json, read_table

# Of examples: rows of images.parquet, and so of every per-image array.
IMAGE_COLUMNS = ("images", "second_views", "prior_images")
_SENTENCES = pl.List(pl.List(pl.String))
_CHUNK = 10_000  # reports held as Python lists at a time
PER_STUDY = ("labels", "attributes")


def _open(path: Path) -> Any:
    if path.suffix == ".arrow":
        from cxr_curriculum.data.imaging.pixels import PixelStore

        return PixelStore(path)
    if path.suffix == ".npy":
        return np.load(path, mmap_mode="r")
    if path.suffix == ".parquet":
        return read_table(path)
    return read_json(path) if path.suffix == ".json" else path


class Stacked:
    """Several datasets' per-image arrays, read as if laid end to end. They stay on disk."""

    def __init__(self, parts: Sequence[Any]) -> None:
        self.parts, self.starts = parts, np.cumsum([0, *map(len, parts)])
        first = parts[0][0]
        self.shape, self.dtype = (int(self.starts[-1]), *first.shape), first.dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: int | slice | Sequence[int] | np.ndarray) -> np.ndarray:
        wanted = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else np.asarray(rows, np.intp)
        if wanted.size and not 0 <= wanted.min() <= wanted.max() < len(self):
            raise IndexError(f"There are {len(self)} images.")
        if not wanted.ndim:  # a whole image has a shape of its own
            number = int(np.searchsorted(self.starts, wanted, "right")) - 1
            return self.parts[number][wanted - self.starts[number]]
        found = np.empty((*wanted.shape, *self.shape[1:]), self.dtype)
        for part, start in zip(self.parts, self.starts, strict=False):
            own = (start <= wanted) & (wanted < start + len(part))
            found[own] = part[wanted[own] - start]
        return found


def _opened(name: str, paths: Path | list[Path]) -> Any:
    if not isinstance(paths, list):
        return _open(paths)
    parts = list(map(_open, paths))
    return Stacked(parts) if name in PER_IMAGE else parts


class Inputs(dict[str, Any]):
    """A job's opened input files by name: per-image arrays, which stay on disk, tables, JSON, or else the path."""

    @classmethod
    def of(cls, files: Mapping[str, Path | list[Path]]) -> "Inputs":
        inputs = cls({name: _opened(name, paths) for name, paths in files.items()})
        splits = [inputs[name] for name in ("train", "val") if name in inputs]
        for name in inputs.keys() & PER_STUDY if splits else ():
            # Nothing that learns or orders can count a test study's labels by mistake.
            studies = pl.concat([examples.select("study_id") for examples in splits])
            inputs[name] = inputs[name].join(studies, "study_id", "semi", maintain_order="left")
        return inputs


def image_rows(examples: pl.DataFrame) -> np.ndarray:
    """Each example's row numbers in the per-image arrays, in the shape (examples, images of each)."""
    return np.array(examples["images"].to_list(), dtype=np.int64)


def sentence_column(texts: pl.Series) -> pl.Series:
    """Each text as a list of sentences, each a list of words."""
    chunks = [pl.Series(dtype=_SENTENCES)]
    for start in range(0, len(texts), _CHUNK):
        chunks.append(pl.Series([sentence_words(text or "") for text in texts.slice(start, _CHUNK)], dtype=_SENTENCES))
    return pl.concat(chunks)


def table_digest(table: pl.DataFrame) -> str:
    """A digest of the values alone: a Parquet file's bytes change with the version of the library that wrote it."""
    digest = hashlib.sha256()
    for part in table.iter_slices():
        digest.update(part.write_ndjson().encode())
    return digest.hexdigest()


def _short(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:16]


def _each_row(path: Path) -> bytes:
    array = _open(path)
    return b"".join(_short(array[row].tobytes()) for row in range(len(array)))


def rows_digest(paths: Path | list[Path], rows: np.ndarray) -> str:
    each = b"".join(remembered(path, "rows", _each_row) for path in (paths if isinstance(paths, list) else [paths]))
    return hashlib.sha256(np.frombuffer(each, "V16")[rows].tobytes()).hexdigest()


def _whole_digest(paths: Path | list[Path]) -> str:
    if isinstance(paths, list):
        return " ".join(map(_whole_digest, paths))
    return table_digest(read_table(paths)) if paths.suffix == ".parquet" else content_of(paths)


def _each_image(shard: Path) -> bytes:
    from cxr_curriculum.data.imaging.pixels import iter_pixels

    return b"".join(
        _short(image.encode()) + _short(b"%d %b" % (len(pixels), pixels.tobytes()))
        for image, pixels in iter_pixels([shard])
    )


def pixels_digest(shards: Sequence[Path], image_ids: Iterable[str]) -> str:
    """A digest of these images' stored pixels, in this order."""
    pairs = np.frombuffer(b"".join(remembered(shard, "images", _each_image) for shard in shards), "V16").tolist()
    by_id = dict(zip(pairs[::2], pairs[1::2], strict=True))
    return hashlib.sha256(b"".join(by_id.get(_short(image.encode()), b"") for image in image_ids)).hexdigest()


def contents_for(files: Mapping[str, Any], splits: Sequence[str]) -> dict[str, str]:
    """Digests of what the examples in the files named `splits` use, which no other split's image or report enters."""
    examples = {name: read_table(files[name]) for name in splits if name in files}
    listed = [table[column] for table in examples.values() for column in IMAGE_COLUMNS if column in table.columns]
    rows = np.concatenate([[], *(column.explode().drop_nulls().to_numpy() for column in listed)]).astype(np.int64)
    digests = {}
    for name, path in files.items():
        if name in examples:
            counts = pl.col(f"^({'|'.join(IMAGE_COLUMNS)})$").list.len()
            digests[name] = table_digest(examples[name].with_columns(counts))
        elif name in PER_IMAGE and examples:
            digests[name] = rows_digest(path, rows)
        elif name in PER_STUDY and examples:
            studies = pl.concat([table.select("study_id") for table in examples.values()])
            digests[name] = table_digest(studies.join(read_table(path), "study_id", "left", maintain_order="left"))
        else:
            digests[name] = _whole_digest(path)
    return digests


def labelled_contents(files: Mapping[str, Any]) -> list[str]:
    """For the jobs that fit an encoder: digests of the training and validation images, and of their labels."""
    studies = read_table(files["studies"], ["study_id", "split"]).filter(pl.col("split") != "test")
    images = read_table(files["images"], ["image_id", "study_id"]).with_row_index("row")
    used = images.join(studies, "study_id").join(read_table(files["labels"]), "study_id").sort("row")
    if "shards" in files:
        return [table_digest(used.drop("row")), pixels_digest(files["shards"], used["image_id"])]
    return [table_digest(used.drop("row")), rows_digest(files["embeddings"], used["row"].to_numpy())]
