"""Delta tables, as the deltalake package writes them."""

import json
import shutil
import struct
import sys
import uuid
import zlib
from base64 import b85encode
from datetime import date, datetime

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from wassprop.errors import WasspropError

# The protocol spells a UUID in Z85, which is Python's base 85 with another alphabet.
BASE_85 = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
Z_85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"


def payments(*amounts, **more):
    same = {"account": "007", "date": date(2024, 1, 13), "channel": "a b/c%"} | more
    return pa.table({name: [value] * len(amounts) for name, value in same.items()} | {"amount": amounts})


def commit(table, version, *actions):
    (table / "_delta_log" / f"{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


def first_add(table):
    lines = (table / "_delta_log" / f"{0:020}.json").read_text().splitlines()
    return next(action["add"] for action in map(json.loads, lines) if "add" in action)


@pytest.mark.parametrize("settings", [{}, {"delta.columnMapping.mode": "name"}])
@pytest.mark.parametrize("partitions", [None, ["account", "date", "channel"]])
def test_a_table_gives_its_live_rows_with_their_types(read, tmp_path, engine, settings, partitions):
    table = tmp_path / "my table #1"
    write_deltalake(table.as_uri(), payments(9), partition_by=partitions, configuration=settings)
    write_deltalake(table.as_uri(), payments(1, 2, 8), mode="overwrite")
    DeltaTable(table.as_uri()).create_checkpoint()
    write_deltalake(table.as_uri(), payments(3, payee="shop"), mode="append", schema_mode="merge")
    DeltaTable(table.as_uri()).delete("amount = 8")
    rows = sorted(read(table, engine=engine).rows, key=lambda row: row["amount"])
    assert [(row["amount"], row["counterparty"]) for row in rows] == [(1, None), (2, None), (3, "shop")]
    assert {(row["account"], row["time"], row["channel"]) for row in rows} == {("007", datetime(2024, 1, 13), "a b/c%")}


def test_rows_keep_their_numbers_from_run_to_run(read, tmp_path):
    for start in range(1, 40, 2):
        write_deltalake(tmp_path, payments(start, start + 1, bank=start % 3), mode="append", partition_by=["bank"])
    assert len({tuple(read(tmp_path).column("row")) for _ in range(4)}) == 1


def test_rows_in_a_deletion_vector_do_not_count(read, tmp_path):
    write_deltalake(tmp_path, payments(1, 2, 3), configuration={"delta.enableDeletionVectors": "true"})
    # The package reads such vectors and writes none. This is a roaring bitmap that holds the position 1.
    bitmap, name = struct.pack("<IQIIIHHIH", 1681511377, 1, 0, 12346, 1, 0, 0, 16, 1), uuid.UUID(int=7)
    content = b"\1" + struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    (tmp_path / f"deletion_vector_{name}.bin").write_bytes(content)
    spelled = b85encode(name.bytes).decode().translate(str.maketrans(BASE_85, Z_85))
    vector = {"storageType": "u", "pathOrInlineDv": spelled, "offset": 1, "sizeInBytes": len(bitmap), "cardinality": 1}
    added = first_add(tmp_path)
    commit(
        tmp_path,
        1,
        {"remove": {"path": added["path"], "dataChange": True}},
        {"add": added | {"deletionVector": vector}},
    )
    assert read(tmp_path).column("amount") == [1, 3]


def test_a_table_in_a_zip_hides_no_other_member(read, tmp_path):
    for name, amount in (("a", 1), ("b", 2)):
        write_deltalake(tmp_path / "all" / name, payments(9))
        write_deltalake(tmp_path / "all" / name, payments(amount), mode="overwrite")
    (tmp_path / "all/more.csv").write_text("account,date,channel,amount\n007,2024-01-13,x,3\n")
    for path in (tmp_path / "all", shutil.make_archive(tmp_path / "all", "zip", tmp_path / "all")):
        assert sorted(read(path).column("amount")) == [1, 2, 3]


def test_a_table_whose_rows_were_all_deleted_is_an_empty_export(read, tmp_path):
    write_deltalake(tmp_path / "t", payments(9))
    DeltaTable(tmp_path / "t").delete()
    assert read([tmp_path / "t", payments(1)]).notes == '1 export had no rows: "t".'


@pytest.mark.parametrize(
    ("fault", "message"),
    [("gap", "as a Delta table"), ("lost", "does not exist"), ("cut", "cannot be read"), ("outside", "outside")],
)
def test_a_table_whose_live_rows_cannot_be_told_is_refused(read, tmp_path, fault, message):
    for amount in (1, 2, 3):
        write_deltalake(tmp_path, payments(amount), mode="append")
    added = first_add(tmp_path)
    {
        "gap": (tmp_path / "_delta_log" / f"{1:020}.json").unlink,
        "lost": (tmp_path / added["path"]).unlink,
        "cut": lambda: (tmp_path / added["path"]).write_bytes(b"PAR1"),
        "outside": lambda: commit(tmp_path, 3, {"add": added | {"path": "../other.parquet"}}),
    }[fault]()
    with pytest.raises(WasspropError, match=message):
        read(tmp_path)


def test_a_part_of_a_table_is_refused(read, tmp_path):
    write_deltalake(tmp_path, payments(1), partition_by=["account"])
    with pytest.raises(WasspropError, match="have been deleted"):
        read(tmp_path / "account=007")


def test_without_the_package_the_extra_is_named(read, tmp_path, monkeypatch):
    write_deltalake(tmp_path, payments(1))
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(WasspropError, match=r"\[delta\]"):
        read(tmp_path)
