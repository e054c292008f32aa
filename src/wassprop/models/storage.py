"""The model file: a ZIP of one JSON document, NumPy arrays and Parquet tables, each with a checksum.

Nothing in it is code. The document names records only from the closed list below, and no pickle is read.
"""

import hashlib
import io
import json
import zipfile
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, fields, is_dataclass
from enum import StrEnum
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from wassprop.errors import WasspropError
from wassprop.features.attributes import Category, Number
from wassprop.features.encoder import Encoder
from wassprop.features.evidence import Categories, Evidence
from wassprop.features.lookup import Lookup
from wassprop.features.payments import PaymentEncoder
from wassprop.model.settings import Settings
from wassprop.models.answers import WORKINGS
from wassprop.models.cases import Kind
from wassprop.models.conformal import Bounds
from wassprop.models.describer import Describer
from wassprop.models.fixed import FixedGraph
from wassprop.models.hubs import HubGraph
from wassprop.models.layout import Layout
from wassprop.models.learned import LearnedGraph
from wassprop.models.learner import PaymentLearner, ProfileLearner
from wassprop.models.method import Method
from wassprop.models.model import Model
from wassprop.models.peers import NoGraph, Roster
from wassprop.models.plan import Plan
from wassprop.models.resemblance import Resemblance
from wassprop.networks.network import Network
from wassprop.transport.scale import Scale

FORMAT = 1
MOST_KNOWN = 10_000_000
"""A loaded model has its known profiles in memory, so the file of a larger result holds none."""

_RECORDS = {
    record.__name__: record
    for record in (
        *(Model, Settings, Layout, Scale, Roster, Describer, Plan, Method, Bounds, Resemblance),
        *(Encoder, PaymentEncoder, Categories, Evidence, Lookup, Number, Category),
        *(Network, PaymentLearner, ProfileLearner, NoGraph, LearnedGraph, HubGraph, FixedGraph),
    )
}
_MANIFEST, _DOCUMENT, _ANSWERS, _WORKINGS = "manifest.json", "model.json", "answers.parquet", "workings.parquet"


@dataclass(frozen=True)
class Stored:
    """A model, the reading options that it was fitted with, and the answers and workings of the accounts it knows."""

    model: Model
    reading: dict[str, Any]
    known: pa.Table


def write_parquet(tables: Iterable[pa.Table], sink: Path | io.BytesIO) -> None:
    """One or more tables with the same columns. Dictionaries and statistics only slow lists of numbers down."""
    first = next(rest := iter(tables))
    flat = [field.name for field in first.schema if field.type == pa.string()]
    options = {"use_dictionary": [*flat, "_traits.list.element"], "write_statistics": flat, "write_batch_size": 2**16}
    with pq.ParquetWriter(sink, first.schema, **options) as writer:
        for table in chain([first], rest):
            writer.write_table(table)


def write_model(path: Path, model: Model, reading: dict[str, Any], known: tuple[Path, Path] | None) -> None:
    """`known` are two Parquet files, with the answers and the workings of the accounts that the model is to know."""
    packer, checksums = _Packer(), {}
    document = json.dumps({"model": packer.pack(model), "reading": reading}, allow_nan=False).encode()
    with zipfile.ZipFile(path, "w") as archive, ExitStack() as stack:
        halves = zip((_ANSWERS, _WORKINGS), known or (), strict=False)
        large = {name: stack.enter_context(half.open("rb")) for name, half in halves}
        for name, source in ({_DOCUMENT: io.BytesIO(document)} | large | packer.members).items():
            source.seek(0)
            digest = hashlib.sha256()
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=name in large) as member:
                while chunk := source.read(2**22):
                    digest.update(chunk)
                    member.write(chunk)
            checksums[name] = digest.hexdigest()
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps({"format": FORMAT, "sha256": checksums}, indent=1))


def read_model(path: str | PathLike[str]) -> Stored:
    if not Path(path).is_file():
        raise WasspropError(f'there is no model file "{path}".', "`wassprop reconstruct` writes model.wassprop.")
    with Path(path).open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            manifest = json.loads(_member(archive, _MANIFEST))
            if manifest["format"] == FORMAT:
                return _unpack_all(archive, manifest["sha256"])
            newer = manifest["format"] > FORMAT
        except MemoryError:
            raise
        except Exception:  # each library has its own ways to reject damaged bytes
            newer = False
    if newer:
        raise WasspropError(
            f'"{path}" has model format {manifest["format"]}, and this wassprop reads format {FORMAT}.',
            "Upgrade wassprop.",
        )
    raise WasspropError(f'"{path}" is damaged, or is not a wassprop model.', "Copy it again, or fit a new one.")


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    """Members are never compressed, so a small file cannot unpack into a huge one."""
    if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
        raise ValueError(name)
    return archive.read(name)


def _unpack_all(archive: zipfile.ZipFile, checksums: dict[str, str]) -> Stored:
    def content(name: str) -> bytes:
        if hashlib.sha256(found := _member(archive, name)).hexdigest() != checksums[name]:
            raise ValueError(name)
        return found

    def table(name: str) -> pa.Table:
        return pq.ParquetFile(pa.BufferReader(content(name))).read()

    shared: dict[int, Any] = {}

    def unpack(value: Any) -> Any:
        match value:
            case list():
                return tuple(map(unpack, value))
            case {"same": number}:
                return shared[number]
            case {"kind": name}:
                return Kind(name)
            case {"items": items}:
                return dict(unpack(items))
            case {"record": name, "fields": content_of}:
                shared[value["id"]] = _RECORDS[name](**{key: unpack(item) for key, item in content_of.items()})
            case {"array": name}:
                shared[value["id"]] = np.load(io.BytesIO(content(name)), allow_pickle=False)
            case {"texts": name}:
                shared[value["id"]] = table(name).column(0).combine_chunks()
            case {"table": name}:
                shared[value["id"]] = table(name)
            case _:
                return value
        return shared[value["id"]]

    document = json.loads(content(_DOCUMENT))
    model = unpack(document["model"])
    if _ANSWERS not in checksums:
        return Stored(model, dict(document["reading"]), model.work_schema.empty_table())
    columns = [
        *table(_ANSWERS).select(model.schema.names).cast(model.schema).columns,
        *table(_WORKINGS).cast(WORKINGS).columns,
    ]
    return Stored(model, dict(document["reading"]), pa.table(columns, schema=model.work_schema))


class _Packer:
    """Turns records into JSON and members. What several records share is written once."""

    def __init__(self) -> None:
        self.members: dict[str, Any] = {}
        self._numbers: dict[int, int] = {}

    def pack(self, value: Any) -> Any:
        match value:
            case StrEnum():
                return {"kind": value.value}
            case None | bool() | int() | float() | str():
                return value
            case tuple():
                return [self.pack(item) for item in value]
            case dict():
                return {"items": [[self.pack(key), self.pack(item)] for key, item in value.items()]}
        if id(value) in self._numbers:
            return {"same": self._numbers[id(value)]}
        number = self._numbers[id(value)] = len(self._numbers)
        if is_dataclass(value):
            content = {field.name: self.pack(getattr(value, field.name)) for field in fields(value) if field.init}
            return {"id": number, "record": type(value).__name__, "fields": content}
        if isinstance(value, np.ndarray):
            self.members[name := f"arrays/{number}.npy"] = io.BytesIO()
            np.save(self.members[name], value, allow_pickle=False)
            return {"id": number, "array": name}
        texts = isinstance(value, pa.Array)
        self.members[name := f"tables/{number}.parquet"] = io.BytesIO()
        write_parquet([pa.table({"text": value}) if texts else value], self.members[name])
        return {"id": number, "texts" if texts else "table": name}
