"""Write a model with its state and its answers, and read one of any released format."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from wassprop import __version__
from wassprop.errors import WasspropError
from wassprop.history.by_account import ByAccount, InMemory
from wassprop.history.market import Market
from wassprop.history.state import History, State
from wassprop.limits.group_table import GroupTable
from wassprop.model.file.archive import Archive, Tree, write_archive
from wassprop.model.file.format_1 import upgrade_format_1
from wassprop.model.file.format_2 import upgrade_format_2
from wassprop.model.file.parts import OpenFile
from wassprop.model.file.schema import CONSTANTS, MARKET, MODEL
from wassprop.model.model import Model
from wassprop.model.scoring import Fitted

FORMAT = 3
MOST_KNOWN = 10_000_000
"""Accounts are fetched through one machine, so the file of a larger result has none."""
GROUP_ROWS = 4096

_READERS: dict[int, Callable[[Archive], Tree]] = {
    1: lambda archive: upgrade_format_2(upgrade_format_1(archive)),
    2: lambda archive: upgrade_format_2(archive.tree()),
    FORMAT: Archive.tree,
}


@dataclass(frozen=True)
class Stored(Fitted):
    reading: dict[str, Any]  # the options that it was fitted with


def group_rows(table: str) -> int | None:
    """A lookup by account decodes whole row groups. Tables that are only read whole have Arrow's default."""
    return {"history": 8 * GROUP_ROWS, "payments": None, "totals": None}.get(table, GROUP_ROWS)


def write_model(
    path: Path, model: Model, market: Market, reading: dict[str, Any], accounts: Mapping[str, Sequence[Path]]
) -> None:
    """`accounts` has the Parquet files of each table of the state and of the answers."""
    tree = {"constants": CONSTANTS, "reading": reading, **MODEL.dump(model), "market": MARKET.dump(market)}
    write_archive(
        path, {"format": FORMAT, "wassprop": __version__}, tree | {"accounts": dict(accounts), "stored_as": {}}
    )


def read_model(path: str | PathLike[str]) -> Stored:
    if not Path(path).is_file():
        raise WasspropError(f'there is no model file "{path}".', "`wassprop reconstruct` writes model.wassprop.")
    file = OpenFile(Path(path))
    try:
        archive = Archive(file)
        number = archive.manifest["format"]
        if number in _READERS:
            return _stored(_READERS[number](archive))
        newer = number > FORMAT
    except MemoryError:
        raise
    except Exception:  # each library has its own ways to reject damaged bytes
        raise file.damaged() from None
    writer = f", from wassprop {archive.manifest['wassprop']}" if "wassprop" in archive.manifest else ""
    raise WasspropError(
        f'"{path}" has model format {number}{writer}, which is {"newer" if newer else "older"} than any that wassprop '
        f"{__version__} reads ({min(_READERS)} to {FORMAT}).",
        "Upgrade wassprop." if newer else "Fit a new model.",
    )


def _stored(tree: Tree) -> Stored:
    if tree["constants"] != CONSTANTS:
        raise ValueError(tree["constants"])
    model = MODEL.load(tree, {})
    settings, layout = model.settings, model.layout

    def tables(schemas: dict[str, Any]) -> dict[str, ByAccount | InMemory]:
        return {
            name: ByAccount(files, schema, tree["stored_as"])
            if (files := tree["accounts"].get(name))
            else InMemory(schema.empty_table())
            for name, schema in schemas.items()
        }

    market = MARKET.load(tree["market"], {}) if tree["market"] else State.empty(layout).market
    groups = {"profiles_by": GroupTable(settings, layout, model.scale).schema} if settings.by else {}
    answers = tables({"profiles": model.detailed_schema} | groups)
    return Stored(model, State(layout, market, tables(History.schemas(layout))), answers, dict(tree["reading"]))
