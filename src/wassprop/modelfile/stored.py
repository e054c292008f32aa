"""Write a model with the accounts that it knows, and read one of any released format."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow as pa

from wassprop import __version__
from wassprop.errors import WasspropError
from wassprop.model.answers import WORKINGS
from wassprop.model.model import Model
from wassprop.modelfile.archive import Archive, Tree, write_archive
from wassprop.modelfile.format_1 import upgrade_format_1
from wassprop.modelfile.schema import CONSTANTS, MODEL

FORMAT = 2
MOST_KNOWN = 10_000_000
"""A loaded model has its known profiles in memory, so the file of a larger result holds none."""

_READERS = {1: upgrade_format_1, FORMAT: Archive.tree}


@dataclass(frozen=True)
class Stored:
    """A model, the reading options that it was fitted with, and the answers and workings of the accounts it knows."""

    model: Model
    reading: dict[str, Any]
    known: pa.Table


def write_model(path: Path, model: Model, reading: dict[str, Any], known: dict[str, Path] | None) -> None:
    """`known` has Parquet files with the `answers` and the `workings` of the accounts that the model is to know."""
    tree = {"constants": CONSTANTS, "reading": reading, **MODEL.dump(model), "known": known}
    write_archive(path, {"format": FORMAT, "wassprop": __version__}, tree)


def read_model(path: str | PathLike[str]) -> Stored:
    if not Path(path).is_file():
        raise WasspropError(f'there is no model file "{path}".', "`wassprop reconstruct` writes model.wassprop.")
    with Path(path).open("rb") as file:
        try:
            archive = Archive(file)
            number = archive.manifest["format"]
            if number in _READERS:
                return _stored(_READERS[number](archive))
            newer = number > FORMAT
        except MemoryError:
            raise
        except Exception:  # each library has its own ways to reject damaged bytes
            hint = "Copy it again, or fit a new one."
            raise WasspropError(f'"{path}" is damaged, or is not a wassprop model.', hint) from None
    writer = f", from wassprop {archive.manifest['wassprop']}" if "wassprop" in archive.manifest else ""
    raise WasspropError(
        f'"{path}" has model format {number}{writer}, which is {"newer" if newer else "older"} than any that wassprop '
        f"{__version__} reads ({min(_READERS)} to {FORMAT}).",
        "Upgrade wassprop." if newer else "Fit a new model.",
    )


def _stored(tree: Tree) -> Stored:
    if tree["constants"] != CONSTANTS:
        raise ValueError(tree["constants"])
    model, known = MODEL.load(tree, {}), tree["known"]
    if known is None:
        return Stored(model, dict(tree["reading"]), model.work_schema.empty_table())
    answers, workings = known["answers"].select(model.schema.names).cast(model.schema), known["workings"].cast(WORKINGS)
    return Stored(
        model, dict(tree["reading"]), pa.table([*answers.columns, *workings.columns], schema=model.work_schema)
    )
