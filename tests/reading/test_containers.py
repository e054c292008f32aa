"""Every stream, member, sheet and committed part counts, or the run stops."""

import bz2
import gzip
import json
import lzma
import random
import shlex
import zipfile
from itertools import pairwise

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.reading.test_dialects import zipped
from tests.reading.test_files import workbook
from wassprop.errors import WasspropError
from wassprop.reading import archives

PACKERS = [gzip.compress, bz2.compress, lzma.compress]
HEADER = ["account", "date", "amount"]


def text(*amounts, header=True):
    return ("account,amount\n" * header + "".join(f"a,{amount}\n" for amount in amounts)).encode()


def parquet(*amounts, **more):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table({"account": ["a"] * len(amounts), "amount": amounts, **more}), sink)
    return sink.getvalue().to_pybytes()


@pytest.fixture(params=["folder", "zip"])
def bundle(request, tmp_path):
    def bundle(members):
        if request.param == "zip":
            with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
                for name, content in members.items():
                    archive.writestr(name, content)
            return tmp_path / "t.zip"
        for name, content in members.items():
            (tmp_path / "t" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "t" / name).write_bytes(content)
        return tmp_path / "t"

    return bundle


@pytest.mark.parametrize("pack", PACKERS)
@pytest.mark.parametrize("seed", range(4))
def test_all_streams_count_however_they_are_cut_and_padded(read, file, monkeypatch, pack, seed):
    rng, plain = random.Random(seed), text(*range(1, 301))
    monkeypatch.setattr(archives, "_PIECE_BYTES", rng.choice([1, 7, 64, 4096]))
    cuts = [0, 0, *sorted(rng.sample(range(len(plain)), 4)), len(plain)]
    streams = [pack(plain[start:stop]) + bytes(4 * rng.randrange(3)) for start, stop in pairwise(cuts)]
    assert read(file(b"".join(streams))).column("amount") == list(range(1, 301))


@pytest.mark.parametrize("pack", PACKERS)
@pytest.mark.parametrize("fault", ["start", "middle", "cut", "cut at once", "text after", "text after padding"])
def test_a_fault_after_the_first_stream_stops_the_run(read, file, pack, fault):
    later = pack(text(*range(3, 300), header=False))
    middle = len(later) // 2
    rest = {
        "start": b"?" + later[1:],
        "middle": later[:middle] + bytes([later[middle] ^ 16]) + later[middle + 1 :],
        "cut": later[:-5],
        "cut at once": later[:1],
        "text after": b"a,3\n",
        "text after padding": bytes(8) + b"a,3\n",
    }
    with pytest.raises(WasspropError, match="is damaged"):
        read(file(pack(text(1, 2)) + rest[fault]))


def test_zips_joined_into_one_file_are_refused(read, file):
    with pytest.raises(WasspropError, match="several zips"):
        read(file(zipped(text(1)) + zipped(text(2))))


@pytest.mark.parametrize("write", [text, parquet])
def test_a_table_counts_whatever_its_name_and_bookkeeping_does_not(read, bundle, write):
    tables = {"jan": write(1), "_feb.csv": write(2), ".mar": write(3), "_old/apr": write(4)}
    noise = {"_SUCCESS": b"", ".jan.crc": b"crc\0", "__MACOSX/._jan": b"\0\5", "_temporary/0/jan": write(9)}
    result = read(bundle(tables | noise | {"_settings.json": b'{"rows": 4}'}))
    assert result.column("amount") == [1, 2, 3, 4]
    assert 'passed over: "_settings.json".' in result.notes


@pytest.mark.parametrize("copy", ["_backup/bank=1/0.parquet", "bank=1/.0.parquet.tmp"])
def test_a_hidden_copy_of_a_part_counts_once(read, bundle, copy):
    first, second = (parquet(*range(start, start + 20), date=["2024-01-13"] * 20) for start in (1, 21))
    result = read(bundle({"bank=1/0.parquet": first, "bank=1/1.parquet": second, copy: first}))
    assert sorted(result.column("amount")) == list(range(1, 41))


def test_a_damaged_table_with_a_hidden_name_stops_the_run(read, bundle):
    with pytest.raises(WasspropError, match="damaged"):
        read(bundle({"jan.csv": text(1), "_feb.csv.gz": gzip.compress(text(2))[:-5]}))


def test_parts_that_gained_a_column_all_count(read, bundle):
    assert read(bundle({"1.parquet": parquet(1), "2.parquet": parquet(2, note=["x"])})).column("amount") == [1, 2]


def part(write, attempt=0):
    return f"part-00000-tid-{write}-9f-{attempt}-c000"


def committed(added, removed=()):
    return json.dumps({"added": added, "removed": removed}).encode()


@pytest.mark.parametrize(("write", "places"), [(text, [""]), (parquet, [""]), (parquet, ["bank=1/", "bank=2/"])])
def test_only_committed_parts_count(read, bundle, write, places):
    members = {
        part(1): write(1),  # its markers have been cleaned up
        part(2): write(20),
        "_committed_2": committed([part(2)]),
        part(3): write(3),
        part(3, attempt=1): write(30),
        "_started_3": b"",
        "_committed_3": committed([part(3)], [part(2)]),
        part(4): write(40),
        "_started_4": b"",
        "_committed_vacuum5": committed([], ["_started_2"]),
    }
    result = read(bundle({place + name: content for place in places for name, content in members.items()}))
    assert result.column("amount") == sorted([1, 3] * len(places))
    assert "replaced or never finished" in result.notes


@pytest.mark.parametrize(("log", "message"), [(committed([part(1), part(1, 1)]), "lacks parts"), (b"{", "damaged")])
def test_a_commit_log_that_cannot_be_followed_stops_the_run(read, bundle, log, message):
    with pytest.raises(WasspropError, match=message):
        read(bundle({part(1): parquet(1), "_committed_1": log}))


def test_only_the_parts_that_a_stream_has_logged_count(read, bundle):
    log = b'v1\n{"path": "file:///elsewhere/bank=1/part%201", "action": "add"}'
    members = {"_spark_metadata/0": log, "bank=1/part 1": parquet(1), "bank=1/part 2": parquet(2)}
    assert read(bundle(members)).column("amount") == [1]


@pytest.mark.parametrize("log", [".hoodie/hoodie.properties", "metadata/v1.metadata.json"])
def test_a_table_with_a_log_that_is_not_read_is_refused(read, bundle, log):
    with pytest.raises(WasspropError, match="Hudi or Iceberg"):
        read(bundle({log: b"{}", "data/1.parquet": parquet(1)}))


@pytest.mark.parametrize("later", [HEADER, ["Cost centre", *HEADER[1:]], ["a", "2024-02-13", 9]])
def test_sheets_that_continue_a_table_stop_the_run(read, tmp_path, later):
    sheets = {"Jan": [HEADER, ["a", "2024-01-13", 1]], "Feb": [later, ["a", "2024-02-13", 2]]}
    with pytest.raises(WasspropError, match='--sheet "Jan" --sheet "Feb"'):
        read(workbook(tmp_path / "a.xlsx", **sheets))


def test_every_named_sheet_counts_and_the_others_are_named(read, tmp_path):
    months = {name: [HEADER, ["a", f"2024-0{n}-13", n]] for n, name in enumerate(["Jan", "Feb", "Mar"], 1)}
    path = workbook(tmp_path / "a.xlsx", **months, Apr=[HEADER])
    result = read(path, sheet=[*months, "Apr"])
    assert (result.column("amount"), result.notes) == ([1, 2, 3], '1 export had no rows: "a.xlsx/Apr".')
    path = workbook(tmp_path / "b.xlsx", Jan=months["Jan"], Feb=[HEADER], Pivot=[["Kind", "Sum"], ["x", 1]])
    assert read(path).notes == 'In b.xlsx, these sheets were passed over: "Pivot".'


@pytest.mark.parametrize(
    "nothing",
    [
        b"",
        b"[]",
        gzip.compress(b"", mtime=0),
        b"Spending report\nNo records were found\n",
        b"Report of 31.01.2024,,\nPeriod:,2024-01,\nNo data,,\n",
        b"account,amount\n",
        b"account,amount\nNo rows selected\n",
        b"account,amount\n(0 rows affected),\n",
        b"Card holder;Spent\n",
        parquet(),
    ],
    ids=range(10),
)
def test_an_export_without_rows_is_a_note(read, file, nothing):
    result = read([file(nothing, "nothing"), file("account,amount,payee\na,1,x\n")])
    assert (result.column("amount"), result.notes) == ([1], '1 export had no rows: "nothing".')
    assert [each["name"] for each in result.ledger.inputs] == ["data.csv", "nothing"]


@pytest.mark.parametrize("rows", ["Holder,Spent\nb,2\n", "b,2\n", "Holder Spent\nb 2.50\n", "b 2\nc 3\nd 4\n"])
def test_rows_under_other_names_are_never_taken_for_an_empty_export(read, file, rows):
    with pytest.raises(WasspropError, match=r"other\.csv"):
        read([file(text(1)), file(rows, "other.csv")])


def pasted(error):
    """The options in a message's hints, as keywords."""
    words, options = shlex.split(" ".join(line.rstrip(".") for line in str(error.value).splitlines())), {}
    for flag, value in pairwise(words):
        if flag.startswith("--"):
            options.setdefault(flag[2:], []).append(value.rstrip("."))
    return options


def test_one_stop_gives_the_options_that_read_every_file(read, file):
    headers = [
        "Division,Cost Centre / WBS,Cost Centre Name,Amount,Merchant,Kind,Status",
        "Division,Cost Center/WBS Element,Cost Centre Name,Transaction Amt.,Merchant Name,Kind,Status",
        "Division,Cost Centre / WBS Element / Order No.,Cost Centre Name,Amount,Merchant,Other,Txn Status",
        "Division,Fund,Cost Centre Name,Amount,Merchant,Kind,Status",
    ]
    paths = [file(f"{header}\nd,k{n},name,{n + 1},shop,x,ok\n", f"{n}.csv") for n, header in enumerate(headers)]
    with pytest.raises(WasspropError) as error:
        read(paths, account=["Division", "Cost Centre / WBS"], amount="Amount", channel="Kind", where="Status=ok")
    result = read(paths, **pasted(error))
    assert [(row["account"], row["amount"]) for row in result.rows] == [(f"d/k{n}", n + 1) for n in range(4)]
    assert result.column("counterparty") == ["shop"] * 4


@pytest.mark.parametrize("name", ["Net Amount(£)", "Amount [EUR]", "Betrag in €", "amount_usd", "Net £", "Net {GBP}"])
def test_a_unit_does_not_hide_a_usual_name(read, file, name):
    roles = read(file(f"account,Date paid,{name}\na,2024-01-13,1\n")).ledger.roles
    assert (roles["amount"], roles["time"]) == ((name,), ("Date paid",))
    roles = read(file(f"account,Date paid,{name},Date,Gross\na,2024-01-13,1,2024-01-13,1\n")).ledger.roles
    assert (roles["amount"], roles["time"]) == (("Gross",), ("Date",))
