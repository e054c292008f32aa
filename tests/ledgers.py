from dataclasses import dataclass

import pytest

from wassprop.engines.ledger import Ledger
from wassprop.reading.opening import open_ledger
from wassprop.reading.options import Reading


@dataclass(frozen=True)
class Read:
    """A closed ledger with its rows and attributes as lists of dicts, in block order."""

    ledger: Ledger
    rows: list
    attributes: list
    excluded: list

    def column(self, name):
        return [row[name] for row in self.rows]

    @property
    def notes(self):
        return " ".join(self.ledger.notes)

    @property
    def cautions(self):
        return " ".join(self.ledger.cautions)


@pytest.fixture(scope="session")
def read():
    def read(transactions, accounts=None, **options):
        with open_ledger(transactions, accounts, Reading(**options)) as ledger:
            block = ledger.block(ledger.rows, ledger.attributes)
            attributes = [] if block.attributes is None else block.attributes.to_pylist()
            return Read(ledger, block.rows.to_pylist(), attributes, ledger.excluded().local().rows.to_pylist())

    return read


@pytest.fixture
def file(tmp_path):
    def file(content, name="data.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return file


@pytest.fixture(params=["duckdb", pytest.param("spark", marks=pytest.mark.spark)])
def engine(request):
    if request.param == "spark":
        request.getfixturevalue("spark")
    return request.param
