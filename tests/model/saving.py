import json
import zipfile

import wassprop
from wassprop.model.file.archive import write_parquet
from wassprop.model.file.stored import write_model


def format_of(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("manifest.json"))["format"]


def tables_of(model):
    """The whole state and every stored answer of a loaded model."""
    tables = {**model.stored.state.tables, **model.stored.answers}
    return {name: table.read(table.schema.names) for name, table in tables.items()}


def saved_again(model, folder):
    """All of a loaded model, written in the current format and opened."""
    stored, tables, path = model.stored, tables_of(model), folder / "again.wassprop"
    files = {name: [folder / f"{name}.parquet"] for name, table in tables.items() if len(table)}
    for name, (file,) in files.items():
        write_parquet([tables[name]], file)
    write_model(path, stored.model, stored.state.market, stored.reading, files)
    assert format_of(path) == 3
    return wassprop.load(path)
