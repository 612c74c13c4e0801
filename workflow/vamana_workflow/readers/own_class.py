"""Finding the source of a class that a study file names as ``module:Class``."""

import ast
import re
from importlib.machinery import PathFinder
from pathlib import Path

from vamana_core.errors import InputError
from vamana_core.models.own_channel import OwnClass
from vamana_workflow.readers.files import naming, read_text

__all__ = ["read_class"]

_NAME = re.compile(r"(?P<module>[^:]+?)(\.py)?\s*:\s*(?P<name>\w+)")


def read_class(name: str, folder: Path | None) -> OwnClass:
    """The class, from a file beside the study file or else an installed module. Nothing is run."""
    if folder is None:
        raise InputError(
            f"{name} is a class of your own, which is never imported because a store names it. "
            "Give the study file with --study."
        )
    if not (parts := _NAME.fullmatch(name.strip())):
        raise InputError(f"{name!r} is not module:Class. For broken.py, write broken:Broken.")
    path = _locate(parts["module"], folder)
    with naming(path):
        source = read_text(path, max_megabytes=1)
        _require_one_file(source, path, folder)
    return OwnClass(f"{path.stem}:{parts['name']}", source)


def _locate(module: str, folder: Path) -> Path:
    relative = module if "/" in module else module.replace(".", "/")
    if (path := folder / f"{relative}.py").is_file():
        return path
    spec, within = None, None
    for part in module.split("."):
        spec = PathFinder.find_spec(part, within)
        within = list(spec.submodule_search_locations or ()) if spec else []
    if spec is None or not str(spec.origin).endswith(".py"):
        raise InputError(f"there is no file {path}, and no installed module {module!r}.")
    return Path(str(spec.origin))


def _require_one_file(source: str, path: Path, folder: Path) -> None:
    try:
        tree = ast.parse(source)
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise InputError(f"is not valid Python: {error}.") from None
    places = [str(folder), *[str(path.parent)] * path.is_relative_to(folder)]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            is_from = isinstance(node, ast.ImportFrom)
            for name in [getattr(node, "module", "")] if is_from else [a.name for a in node.names]:
                top = (name or "").partition(".")[0]
                spec = PathFinder.find_spec(top, places)
                if getattr(node, "level", 0) or (spec and spec.origin):
                    raise InputError(
                        f"line {node.lineno} imports {name or 'a neighbour'}, another file of "
                        "yours. Only this file identifies the fit and is sent to the workers, so "
                        "move that code into it."
                    )
