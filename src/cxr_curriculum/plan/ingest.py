"""What the rules that read a dataset, label its reports or apply an export to it need to know before they run."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cxr_curriculum.config.model import DEMO_ROOT, Config
from cxr_curriculum.data.imaging.size import STORED_SIZE
from cxr_curriculum.data.reading.files import LISTING_MEMORY
from cxr_curriculum.errors import UserError, stop_on_mistake
from cxr_curriculum.labelling.requirements import labeller_identity
from cxr_curriculum.labelling.settings import LabellerSettings
from cxr_curriculum.plan.encoder import CHEXPERT, check_chexpert, encoders_of
from cxr_curriculum.plan.images import size_folder
from cxr_curriculum.plan.listing import listing_digest
from cxr_curriculum.plan.specs import spec
from cxr_curriculum.prediction.export import read_export
from cxr_curriculum.runtime.schema import Section
from cxr_curriculum.runtime.weights import identity

if TYPE_CHECKING:
    from cxr_curriculum.data.catalogue import Catalogue

RESULTS = Path("results")
DEMO_MANIFEST = str(DEMO_ROOT / "manifest.json")
# Settings that no layout reads, so that changing one does not read the dataset's tables again.
_LATER = {"root", "frozen", "shards", "pixel_recipe", "guess_views", "max_lost_share", "section_headers"}


def pixel_shards(config: Config, dataset: str, size: int = STORED_SIZE) -> list[str]:
    """The files that hold its images with a shorter side of `size`, or of the usual size if that is larger."""
    folder = f"results/{dataset}/pixels{size_folder(max(size, STORED_SIZE))}"
    return [f"{folder}/shard-{number:03}.parquet" for number in range(config.datasets[dataset].shards)]


def check_root(config: Config, dataset: str) -> None:
    """Refuse a wrong path, without listing the dataset."""
    settings = config.datasets[dataset]
    if settings.layout == "demo":
        return
    if dataset == CHEXPERT and any(each.source == "chexpert" for each in encoders_of(config).values()):
        check_chexpert(config)  # its message names the other encoders too
    root = config.root(dataset)
    if not root.is_dir():
        remedy = f"Set `data_dir` to the folder that holds {dataset}/, or set `datasets.{dataset}.root`."
        if settings.layout == "iu_xray":
            remedy += " The target download_iu_xray fetches the official files."
        raise UserError(f"{root.absolute()} {'is not a folder' if root.exists() else 'does not exist'}. {remedy}")
    for path in settings.other_paths():
        if not path.expanduser().exists():
            raise UserError(f"{path.absolute()} does not exist. Correct the paths under `datasets.{dataset}`.")


@stop_on_mistake()
def catalogue_spec(config: Config, dataset: str) -> str:
    """Changes when any of the dataset's files does. The demo's files are watched through their manifest."""
    check_root(config, dataset)
    settings, root = config.datasets[dataset], config.root(dataset)
    listing = None
    if settings.layout != "demo":
        paths = (root, *(path.expanduser() for path in settings.other_paths()))
        listing = listing_digest(paths, RESULTS / dataset / LISTING_MEMORY, settings.frozen, skip=(RESULTS,))
    return spec(
        "catalogue_dataset",
        loads=[f"cxr_curriculum.data.layouts.{settings.layout}"],
        root=root,
        settings=settings.model_dump(mode="json", exclude=_LATER | {"download_url"}),
        shards=settings.shards,
        content={"listing": [listing]} if listing else {},
    )


def size_in(folder: str) -> int:
    """The size that a `size_folder` stands for."""
    return int(folder.removeprefix("/") or STORED_SIZE)


class _Sized(Section):
    size: int = STORED_SIZE


def decode_spec(config: Config, dataset: str, shard: int, size: int = STORED_SIZE) -> str:
    # Installing the optional decoder must give the images that needed it another try.
    recipe, libjpeg = config.datasets[dataset].pixel_recipe, bool(find_spec("libjpeg"))
    return spec("decode_images", _Sized(size=size), shard=shard, recipe=recipe, libjpeg=libjpeg)


def crop_spec(size: int) -> str:
    return spec("crop_pixels", _Sized(size=size))


@stop_on_mistake()
def download_spec(config: Config) -> str:
    settings = config.datasets["iu_xray"]
    if settings.layout != "iu_xray":
        raise UserError("`datasets.iu_xray` has another layout than iu_xray. Give that dataset another name.")
    return spec("download_iu_xray", url=settings.download_url, root=config.root("iu_xray"))


def labeller_spec(script: str, labeller: LabellerSettings, /, **values: Any) -> str:
    """`spec` for a script that passes `labeller` to `label_texts`: its code, settings and weights, and no other's."""
    return spec(script, loads=[labeller.module], content=labeller_identity(labeller), labeller=labeller.used, **values)


@stop_on_mistake()
def apply_spec(folder: Path) -> str:
    """The export names the code that it runs, and holds a digest of each of its files."""
    export = read_export(folder)
    return spec(
        "apply_export",
        loads=[export.model, export.examples.function, *export.loads],
        content={"export": identity(str(folder), ("export.json",))},
        export=folder / "export.json",
    )


def catalogue_of(config: Config, dataset: str) -> "Catalogue":
    """What a dataset's own files list, read before any job."""
    check_root(config, dataset)
    settings = config.datasets[dataset]
    layout = import_module(f"cxr_curriculum.data.layouts.{settings.layout}")
    return layout.read_catalogue(config.root(dataset), settings)
