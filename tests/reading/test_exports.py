"""One table, written in random dialects and cut into random files, reads back as itself."""

import csv
import random
from datetime import datetime, timedelta

import pytest

from wassprop.engines.duck import DuckDBEngine
from wassprop.errors import WasspropError

NAMES = {
    "account": ["account", "Card Number", "KONTO", "Numéro de compte"],
    "time": ["date", "Booking Date", "Buchungstag"],
    "counterparty": ["merchant", "Vendor Name"],
    "amount": ["amount", "Betrag", "Kwota", "Débit"],
}
DAYS = ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y"]
MARKS = [("", "."), (",", "."), (".", ","), (" ", ",")]


def payments(rng):
    days = [datetime(2024, 1, 13) + timedelta(rng.randrange(15)) for _ in range(30)]
    shops = ["Café", "Smith, Jones", 'The "Inn"', "Balance Yoga"]
    return [
        (f"0{rng.randrange(900, 906)}", day, rng.choice(shops), rng.randrange(1, 10**6) / 100) for day in sorted(days)
    ]


def write(path, rows, rng):
    """Save payments among rows that are none, and return the name of each role."""
    names = {role: rng.choice(choices) for role, choices in NAMES.items()}
    day, (group, point) = rng.choice(DAYS), rng.choice(MARKS)
    paid, received = rng.choice([("{}", "{} CR"), ("{} Dr", "{} Cr"), ("NGN {}", "NGN {} Cr")])

    def line(account, time, shop, amount, form=paid, status="OK"):
        digits = f"{amount:_.2f}".replace(".", point).replace("_", group)
        return [account, time.strftime(day), shop, form.format(digits), status]

    lines = [line(*row) for row in rows]
    for extra in (
        line(*rows[0][:2], rng.choice(["Opening balance", "ANFANGSSALDO", "Solde précédent"]), 900),
        line(*rows[0], form=received),
        line(*rows[0], status="Declined"),
        [""] * 5,
    ):
        lines.insert(rng.randrange(len(lines) + 1), extra)
    order = rng.sample(range(5), 5)
    with path.open("w", newline="", encoding=rng.choice(["utf-8", "utf-8-sig", "utf-16"])) as file:
        writer = csv.writer(file, delimiter=rng.choice(",;\t"), lineterminator=rng.choice(["\n", "\r\n"]))
        writer.writerows([cells[place] for place in order] for cells in [[*names.values(), "Status"], *lines])
    return names


def contents(result):
    return sorted((row["account"], row["time"], row["counterparty"], row["amount"]) for row in result.rows)


@pytest.mark.parametrize("seed", range(12))
def test_a_table_in_any_dialect_reads_back(read, tmp_path, seed):
    rng = random.Random(seed)
    rows = payments(rng)
    write(tmp_path / "a.csv", rows, rng)
    assert contents(read(tmp_path / "a.csv", where="status!=Declined", amount="|".join(NAMES["amount"]))) == sorted(
        rows
    )


@pytest.mark.parametrize("seed", range(6))
def test_overlapping_files_with_drifting_headers_read_back(read, tmp_path, seed):
    rng = random.Random(seed)
    rows, paths = payments(rng), [tmp_path / f"{number}.csv" for number in range(3)]
    used = [write(path, rows[start : start + 14], rng) for path, start in zip(paths, (0, 8, 16), strict=True)]
    roles = {role: "|".join(names[role] for names in used) for role in NAMES}
    assert contents(read(paths, where="status!=Declined", **roles)) == sorted(rows)


def test_hundreds_of_daily_files_keep_their_places_and_share_a_date_order(read, file):
    days = [datetime(2024, 1, 1) + timedelta(number) for number in range(300)]
    texts = [
        f"account,date,amount\na,{day:%d/%m/%Y},{n + 1}\nb,{day:%d/%m/%Y},{n + 0.5}\n" for n, day in enumerate(days)
    ]
    texts[7] = "account,date,amount\na,08/01/2024,-8\n"
    result = read([file(text, f"{number:03}.csv") for number, text in enumerate(texts)])
    places = [(row["file"], row["row"], row["time"]) for row in result.rows]
    assert places == [(number, row, day) for row in (1, 2) for number, day in enumerate(days) if number != 7]
    assert result.excluded == [{"file": "007.csv", "row": 1, "reason": "negative amount"}]


def test_one_small_file_with_another_convention_is_read_by_its_own(read, file, engine):
    texts = ["account;amount\n" + "".join(f"a;{n}.5\n" for n in range(2000)), "account;amount\nb;1,25\n"]
    result = read([file(text, f"{number}.csv") for number, text in enumerate(texts)], engine=engine)
    assert (result.rows[-1]["amount"], result.excluded) == (1.25, [])


def test_files_with_many_different_headers_are_stacked(read, file):
    paths = [file(f"account,amount,x{number}\na,{number + 1},\n", f"{number}.csv") for number in range(35)]
    assert read(paths).column("amount") == list(range(1, 36))


def test_every_problem_is_reported_in_one_run(read, file):
    paths = [file("account,date,amount\na,soon,much\n", "a.csv"), file("account,date,amount\na,10:15,1\n", "b.csv")]
    with pytest.raises(WasspropError, match=r'(?s)3 problems.*a.csv.*"soon".*a.csv.*"much".*b.csv.*no day'):
        read(paths)
    with pytest.raises(WasspropError, match=r"(?s)3 problems.*the account.*the amount.*--time"):
        read(file("x,y\n1,2\n"), time="z")


def test_rows_are_numbered_by_a_scan_without_a_join(read, file, monkeypatch):
    plans, cache = [], DuckDBEngine.cache

    def explained(engine, frame, *, numbered=False):
        plans.extend([frame.to_native().explain()] if numbered else [])
        return cache(engine, frame, numbered=numbered)

    monkeypatch.setattr(DuckDBEngine, "cache", explained)
    read(file("account,amount,ccy\na,1,EUR\n"), missing=list("stuvwxyz"), where=[f"account={x}" for x in "abcdefgh"])
    assert plans
    assert not any("JOIN" in plan.upper() for plan in plans)
