"""Digests of code that ignore comments, docstrings, layout, file times and the place of installation."""

import ast
import importlib.util
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from cxr_curriculum.errors import UserError
from cxr_curriculum.installation import PACKAGE
from cxr_curriculum.runtime.store.files import digest_of, file_digest, syntax_of

# Plumbing that cannot change what a job computes.
_UNTRACKED = tuple(
    f"{PACKAGE.name}.{name}."
    for name in (
        *("errors", "installation"),
        *(f"runtime.{name}" for name in ("jobs", "store", "migrations", "registry", "documents", "progress")),
        *("training.monitor", "evaluation.requirements"),
    )
)
# Many unrelated jobs import these, so each depends only on the definitions that it names.
_BY_NAME = ("settings.py", "schema.py", "storage.py", "weights.py", "interface.py")
OUTLINES = Path(".snakemake", "outlines")
_MAKER = (sys.version, file_digest(Path(__file__)))
Import = tuple[str, str]  # a module, and a name in it or "*"


def _module_file(module: str, root: Path) -> Path | None:
    stem = root.joinpath(*module.split("."))
    return next((path for path in (stem.with_suffix(".py"), stem / "__init__.py") if path.is_file()), None)


@cache
def _imported_file(module: str, root: Path) -> Path | None:
    """The `root` of a relative import is the file that makes it."""
    if dots := len(module) - len(module.lstrip(".")):
        return _module_file(module[dots:] or "__init__", root.parents[dots - 1])
    if module == PACKAGE.name or f"{module}.".startswith(_UNTRACKED):
        return None
    return _module_file(module, root)


@cache
def _is_ours(path: Path) -> bool:
    return PACKAGE in path.parents


@cache
def _syntax(path: Path) -> ast.Module:
    try:
        return syntax_of(path)
    except SyntaxError as error:
        raise UserError(f"{path}, line {error.lineno}: {error.msg}. Correct it.") from None


def _bound_names(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.ClassDef | ast.FunctionDef):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {(alias.asname or alias.name).partition(".")[0] for alias in statement.names}
    return {node.id for node in ast.walk(statement) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}


def _statements_behind(name: str, tree: ast.Module) -> Iterator[ast.stmt]:
    """Those that define it and what it names, and those that define nothing and so may act on anything."""
    wanted, left = {name}, {statement: _bound_names(statement) for statement in tree.body}
    while reached := [statement for statement, names in left.items() if names & wanted or not names]:
        for statement in reached:
            del left[statement]
            wanted |= {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
    for statement in tree.body:
        if isinstance(statement, ast.ImportFrom):
            names = [alias for alias in statement.names if (alias.asname or alias.name) in wanted]
            yield from [ast.ImportFrom(statement.module, [alias], statement.level) for alias in names]
        elif statement not in left:
            yield statement


def _outline(path: Path, name: str) -> list[Any]:
    """Digests of a file's syntax, its imports, and the strings that may name files: of the whole, or behind `name`."""
    tree = _syntax(path)
    units: list[ast.AST] = [tree] if name == "*" else list(_statements_behind(name, tree))
    imported: list[Import] = []
    words = set()
    for node in (node for unit in units for node in ast.walk(unit)):
        if isinstance(node, ast.Import):
            imported += [(alias.name, "*") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = "." * node.level + (node.module or "")
            imported += [(base, alias.name) for alias in node.names]
            imported += [(f"{base}.{alias.name}" if node.module else base + alias.name, "*") for alias in node.names]
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and " " not in node.value:
            words.add(node.value)
    return [[digest_of(syntax) for unit in units if (syntax := ast.unparse(unit))], imported, sorted(words)]


@cache
def _parse(path: Path, name: str) -> tuple[list[str], list[Import]]:
    """Digests of a file's syntax and of the data files that it names, and its imports.

    Outlines are remembered by their source's bytes: making them is a third of the time that planning takes.
    """
    memo = OUTLINES / digest_of(file_digest(path), name, _MAKER)
    try:
        syntax, imported, words = json.loads(memo.read_bytes())
    except (OSError, ValueError):
        syntax, imported, words = outline = _outline(path, name)
        with suppress(OSError):  # such as outside a project
            OUTLINES.mkdir(exist_ok=True)
            memo.write_text(json.dumps(outline))
    beside = [file for file in path.parent.iterdir() if file.name in words] if _is_ours(path) else []
    named = [file for file in beside if file.suffix not in (".py", ".pyc") and not (file / "__init__.py").exists()]
    data = [file for each in named for file in (each, *each.rglob("*")) if file.is_file()]
    return [*syntax, *map(file_digest, data)], imported


def find_module(module: str) -> tuple[Path, Path]:
    """The file of a module named in the configuration, and the folder that its imports start from."""
    for root in (PACKAGE.parent, Path.cwd()):
        if path := _module_file(module, root):
            return path, root
    top = importlib.util.find_spec(module.partition(".")[0])
    if top and top.origin:
        root = Path(top.origin).parents[1 if top.submodule_search_locations else 0]
        if path := _module_file(module, root):
            return path, root
    raise UserError(f"Cannot find the module `{module}`. Put it in the working folder, or install it.")


def _reached(script: Path, modules: Iterable[str]) -> tuple[set[str], set[Path]]:
    found, here = {module: find_module(module) for module in modules}, Path.cwd()
    roots = {module.partition(".")[0]: root for module, (_, root) in found.items()} | {PACKAGE.name: PACKAGE.parent}
    pending = [(path, "*") for path in (script, *(path for path, _ in found.values()))]
    seen: set[tuple[Path, str]] = set()
    parts: set[str] = set()
    while pending:
        path, name = pending.pop()
        if (unit := (path, name if path.name in _BY_NAME and _is_ours(path) else "*")) in seen:
            continue
        seen.add(unit)
        own, imported = _parse(*unit)
        parts.update(own)
        for module, name in imported:
            top = module.partition(".")[0]
            if file := _imported_file(module, roots.get(top, here) if top else path):
                pending.append((file, name))
    return parts, {path for path, _ in seen}


@cache
def code_digest(script: Path, modules: Iterable[str] = ()) -> str:
    """Covers `script`, the `modules` that it loads by name, and what they import from their own packages.

    A data file counts when it lies beside a module that names it, or its folder, in a string.
    """
    return digest_of(sorted(_reached(script, modules)[0]))[:16]


def own_files(modules: Iterable[str]) -> list[Path]:
    """The user's source files among these modules and all that they import."""
    own = [module for module in modules if module.partition(".")[0] != PACKAGE.name]
    return sorted(path for path in code_files(PACKAGE / "errors.py", own) if not _is_ours(path)) if own else []


@cache
def own_digest(modules: tuple[str, ...]) -> str:
    """As `code_digest`, of the user's own files alone. Empty if there are none."""
    parts = sorted(part for path in own_files(modules) for part in _parse(path, "*")[0])
    return digest_of(parts)[:16] if parts else ""


def code_files(script: Path, modules: Iterable[str] = ()) -> set[Path]:
    """The source files that `code_digest` covers."""
    return _reached(script, modules)[1]
