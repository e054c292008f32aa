"""One table, written in random dialects and containers, reads back as itself."""

import bz2
import csv
import gzip
import io
import json
import lzma
import random
import zipfile
from datetime import datetime, timedelta

import openpyxl
import polars as pl
import pytest

HEADER = ["account", "date", "merchant", "amount"]
PLAIN = ["Smith, Jones", 'The "Crown"', "a;b|c", "tab\tbed", "two\nlines", "card", "NA", "O'Neill", "back\\slash"]
NAMES = {
    "cp1252": ["Bäckerei Müller", "Café de la Société", "Straßenbahn München"],
    "cp1250": ["Železářství Dvořák", "Lékárna U Černého orla", "Řeznictví Šťastný"],
    "cp1251": ["Пятёрочка", "Аптека здоровье", "Городской транспорт"],
    "cp932": ["東京電力", "株式会社やまだ", "コンビニエンスストア"],
}
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


def table(rng, names):
    return [
        (
            rng.choice(["007", "0815", "K 1", "4711", "x-9"]),
            datetime(2024, 1, 1) + timedelta(seconds=rng.randrange(10**7)),
            merchant,
            None if index % 7 == 3 else (4 * rng.randrange(10**5) + 1) / 4,
        )
        for index, merchant in enumerate(rng.sample(3 * names + PLAIN, 3 * len(names) + len(PLAIN)))
    ]


def as_text(rng, rows, order, encoding):
    buffer, mark = io.StringIO(newline=""), rng.choice(".,")
    writer = csv.writer(
        buffer,
        delimiter=rng.choice(",;\t|"),
        lineterminator=rng.choice(["\n", "\r\n"]),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    )
    writer.writerows(rng.choice([[], [["Card statement"], ["Account:", "all"], []]]))
    spelled = [(*row[:3], row[3] and f"{row[3]:.2f}".replace(".", mark)) for row in rows]
    trailing = rng.choice([[], [""]])
    writer.writerows([row[place] for place in order] + trailing for row in [HEADER, *spelled])
    return buffer.getvalue().encode(encoding)


def as_json(rng, rows, order, encoding):
    records = [
        {HEADER[place]: row[place] for place in rng.sample(order, 4) if row[place] or rng.random() < 0.5}
        for row in rows
    ]
    options = {"default": str, "ensure_ascii": rng.random() < 0.5}
    lines = rng.choice(["\n", "\r\n"]).join(json.dumps(record, **options) for record in records)
    return rng.choice([lines, json.dumps(records, indent=1, **options)]).encode(rng.choice(UNICODE))


def as_workbook(rng, rows, order, encoding):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    typed = [(*row[:3], row[3] and rng.choice([row[3], str(row[3]).replace(".", ",")])) for row in rows]
    margin = [None] * rng.randrange(3)
    for title in rng.choice([[], [[], ["Card statement"], []]]):
        book.active.append(title)
    for row in [HEADER, *rng.choice([rows, typed])]:
        book.active.append(margin + [row[place] for place in order])
    book.save(buffer)
    return buffer.getvalue()


def as_parquet(rng, rows, order, encoding):
    buffer = io.BytesIO()
    frame = pl.DataFrame(rows, HEADER, orient="row").cast({"date": pl.Datetime(rng.choice(["ms", "us", "ns"]))})
    frame[:, order].write_parquet(buffer, row_group_size=rng.choice([4, 100]))
    return buffer.getvalue()


def zipped(*contents):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for index, content in enumerate(contents):
            archive.writestr(f"export/part {index}", content)
        archive.writestr("__MACOSX/._export", b"\0\5\26\7")
    return buffer.getvalue()


def check(read, file, seed, **options):
    rng = random.Random(seed)
    page = rng.choice(list(NAMES))
    parts = [table(rng, NAMES[page]) for _ in range(rng.choice([1, 1, 2]))]
    writers = [as_text, as_text, as_text, as_json, as_workbook, as_parquet]
    contents = [
        rng.choice([bytes, bytes, gzip.compress, bz2.compress, lzma.compress])(
            rng.choice(writers)(rng, rows, rng.sample(range(4), 4), rng.choice([page, rng.choice(UNICODE)]))
        )
        for rows in parts
    ]
    content = zipped(*contents) if len(parts) > 1 or rng.random() < 0.2 else contents[0]
    result = read(
        file(content, "export [1].dat"), encoding=rng.choice([None, page]) if page != "cp932" else page, **options
    )
    found = [(row["account"], row["time"], row["counterparty"], row["amount"]) for row in result.rows]
    assert sorted(found, key=str) == sorted((row for rows in parts for row in rows), key=str)


@pytest.mark.parametrize("seed", range(60))
def test_a_table_reads_back_from_any_dialect_and_container(read, file, seed):
    check(read, file, seed)


@pytest.mark.parametrize("seed", range(60, 63))
def test_a_table_reads_back_on_either_engine(read, file, seed, engine):
    check(read, file, seed, engine=engine)
