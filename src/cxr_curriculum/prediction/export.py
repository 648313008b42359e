"""An exported model's folder: what it holds, the code that runs it, and its model card."""

import ast
import platform
import re
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import yaml
from pydantic import BaseModel, PositiveInt, ValidationError

from cxr_curriculum.data.imaging.size import STORED_SIZE
from cxr_curriculum.data.settings import PixelRecipe
from cxr_curriculum.errors import UserError
from cxr_curriculum.installation import ENVIRONMENT, PACKAGE
from cxr_curriculum.methods.interface import ExampleSet
from cxr_curriculum.runtime.migrations.exports import upgraded_export
from cxr_curriculum.runtime.schema import ImportPath
from cxr_curriculum.runtime.store.files import file_digest
from cxr_curriculum.runtime.weights import EXPORTED_BASE
from cxr_curriculum.storage import atomic, read_json, write_text


class Export(BaseModel):
    """The content of export.json."""

    family: str
    model: ImportPath
    needs: tuple[str, ...]  # what the model reads of an image
    stage: int | None  # of the encoder, for `grids`
    examples: ExampleSet
    system: str
    description: str
    dataset: str
    preset: str
    seed: int
    views: PositiveInt
    context: bool
    prior: bool = False  # whether it reads the patient's previous study
    pixel_recipe: PixelRecipe
    image_size: PositiveInt  # the shorter side that images are decoded to
    crop_size: PositiveInt = STORED_SIZE  # of the centre crops, for `pixels`
    loads: tuple[str, ...] = ()  # further code that the model or its encoder is made of
    beam_size: PositiveInt
    sha256: dict[str, str]  # of the files beside it, so that a half-copied folder is refused


def read_export(folder: Path) -> Export:
    path, remedy = folder / "export.json", "Copy the exported folder again."
    if not path.is_file():
        raise UserError(
            f"{folder} is not an exported model: it has no export.json. Export a run with the target "
            "results/<dataset>/<preset>/exports/<experiment>/seed<k>/export.json."
        )
    try:
        stored = read_json(path)
        for name, digest in stored["sha256"].items():
            if not (folder / name).is_file() or file_digest(folder / name) != digest:
                raise UserError(f"{folder / name} is missing or has changed. {remedy}")
        return Export(**upgraded_export(stored, folder))
    except (ValidationError, LookupError, AttributeError):
        raise UserError(f"{path} is damaged. {remedy}") from None


def _imports(file: Path, package: list[str]) -> list[str]:
    """Modules that a file may import, and names that may be modules."""
    found = []
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            found += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else []
            found += [".".join(filter(None, [*base, node.module, alias.name])) for alias in node.names]
    return found


def code_behind(export: Export) -> tuple[dict[Path, Path], set[str]]:
    """Source files by their place under code/, and the other packages that a user's own model imports.

    They are this package, and the modules of the working folder that the model, its encoder or its examples reach.
    """
    ours = (file for file in PACKAGE.rglob("*") if file.is_file() and "__pycache__" not in file.parts)
    files = {file.relative_to(PACKAGE.parent): file for file in ours if not file.is_relative_to(PACKAGE / "project")}
    paths = (export.model, export.examples.function, *export.loads)
    pending, imported = [path.partition(":")[0] for path in paths], set()
    while pending:
        parts = pending.pop().split(".")
        imported.add(parts[0])
        for stem in (Path(*parts[:end]) for end in range(1, len(parts) + 1)):
            for file in (Path(f"{stem}.py"), stem / "__init__.py"):
                if file.is_file() and file not in files:
                    files[file] = file
                    pending += _imports(file, list(file.parent.parts))
    return files, imported - {file.parts[0].removesuffix(".py") for file in files}


def _environment(packages: set[str]) -> str:
    """The pipeline's libraries and those behind `packages`, at the versions that are installed here."""
    listed = next(each for each in yaml.safe_load(ENVIRONMENT.read_bytes())["dependencies"] if isinstance(each, dict))
    names = [re.split(r"[^\w.-]", pin)[0] for pin in listed["pip"]]
    if packages:
        owners = metadata.packages_distributions()
        names += [name for package in packages for name in owners.get(package, [])]
    pins = set()
    for name in names:
        with suppress(metadata.PackageNotFoundError):  # then the model was made without it
            found = metadata.distribution(name)
            pins.add(f"{found.name}=={found.version.partition('+')[0]}")  # PyPI has no build such as 2.9+cpu
    python = ".".join(platform.python_version_tuple()[:2])
    dependencies = [f"python={python}", "pip", {"pip": sorted(pins, key=str.lower)}]
    content = {"name": "cxr-export", "channels": ["conda-forge"], "dependencies": dependencies}
    return "# For inference.py. cxr-curriculum itself is in code/.\n" + yaml.safe_dump(content, sort_keys=False)


def write_code(export: Export, folder: Path, libraries: Iterable[str] = ()) -> None:
    """code/, inference.py and environment.yaml, with which the folder runs where this package is not installed.

    `libraries` are the optional ones that the model imports.
    """
    files, packages = code_behind(export)
    shutil.rmtree(folder / "code", ignore_errors=True)
    with atomic(folder / "code") as scratch:
        for place, file in files.items():
            (scratch / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, scratch / place)
    write_text(Path(__file__).with_name("inference.py").read_text(encoding="utf-8"), folder / "inference.py")
    write_text(_environment({*packages, *libraries}), folder / "environment.yaml")


def model_card(export: Export, validation: Mapping[str, float], framing: str, decoding: str) -> str:
    images = "FRONTAL" if export.views == 1 else "FRONTAL [LATERAL]"
    context = ' --context "history and indication"' if export.context else ""
    context += ' [--prior-image FILE --prior-report "its text"]' if export.prior else ""
    has_base = any(name.startswith(f"{EXPORTED_BASE}/") for name in export.sha256)
    tokeniser = (
        f"The pretrained checkpoint and its tokeniser are in {EXPORTED_BASE}/, under their own licence"
        if has_base
        else "The tokeniser's vocabulary is in model.json"
    )
    demo = " These are drawn phantoms: the model has never seen a radiograph." if export.dataset == "demo" else ""
    scores = ", ".join(f"{name} {value:.4f}" for name, value in validation.items())
    description = re.sub(r"([\\`*_<>\[\]&])", r"\\\1", export.description)  # it may name a user's folder
    return f"""# {export.system}

**For research only.** This is not a medical device, and must not be used to diagnose or treat anyone. It writes
fluent reports that can miss findings and invent them.

    cxr predict THIS_FOLDER {images}{context}
    cxr predict THIS_FOLDER --studies FOLDER_OR_SHEET --out reports.csv

Without `cxr`, in the environment that `conda env create -f environment.yaml` makes:

    python inference.py --input_json_file IN.json --save_json_file OUT.json --img_root_dir IMAGES

- Model: {description}.
- Trained on the dataset `{export.dataset}`, preset `{export.preset}`, seed {export.seed}.{demo}
- Selected on validation, where it has {scores}. That is not a test result.
- Images: DICOM, JPEG or PNG; pixel recipe `{export.pixel_recipe}`; shorter side {export.image_size}, then {framing}.
- Decoding: {decoding}.
- {tokeniser}; the format version and the preprocessing are in export.json.

The weights and the vocabulary can reveal text of the training reports. The dataset's licence or data-use agreement
decides whether you may share them.
"""
