"""Checks on keys: that two tables speak of the same accounts, and that no key is a placeholder or a respelling."""

from dataclasses import replace

import narwhals as nw

from wassprop.engines.engine import Frame, stacked, totals
from wassprop.engines.ledger import Roles
from wassprop.engines.reconciliation import Reconciliation
from wassprop.errors import WasspropError
from wassprop.reading.headers import quoted
from wassprop.reading.workspace import Workspace

# A key is named if it holds this share of the rows, and five times what the average key holds.
_LARGE_SHARE = 0.1
_FEWEST_ROWS = 50
_ROWS_COMPARED = 50_000
_SCATTER, _PRIME = 40_499, 65_521  # these pick rows in no rhythm that a table could share
_DIFFERENCES = "case, accents, spaces or leading zeros"


def match_accounts(space: Workspace, rows: Frame, listed: Frame, name: str, counts: Reconciliation) -> Reconciliation:
    """Count the accounts that are in both tables and in only one."""
    engine = space.engine
    paying, listing = nw.col("paying") == 1, nw.col("listing") == 1
    marked = [
        frame.select("account", paying=nw.lit(side), listing=nw.lit(1 - side))
        for side, frame in enumerate([listed, rows])
    ]
    keys = nw.concat(marked).group_by("account").agg(nw.col("paying", "listing").max())
    found = totals(engine, keys, both=paying & listing, paying=~listing, listing=~paying)
    if found["paying"] and not found["both"]:
        ours, theirs = (engine.collect(keys.filter(side).sort("account").head(3))[0] for side in (paying, listing))
        raise WasspropError(
            f"No account of the transactions is in {name}.",
            f"The transactions have keys such as {quoted(ours.to_pylist())}, and it has {quoted(theirs.to_pylist())}.\n"
            "If it lists only new accounts, add the established ones, whose attributes are what is learned from. "
            "A saved model scores new accounts by themselves: predict MODEL --accounts FILE.",
        )
    if found["paying"] and found["listing"]:
        keys = engine.cache(keys)
        _note_near_misses(space, keys.filter(~listing), keys.filter(~paying), name)
    return replace(
        counts,
        accounts_in_both=found["both"],
        accounts_without_attributes=found["paying"],
        accounts_without_transactions=found["listing"],
    )


def _note_near_misses(space: Workspace, ours: Frame, theirs: Frame, name: str) -> None:
    ours, theirs = (_with_loose(space, keys.select(key="account")) for keys in (ours, theirs))
    pairs = ours.rename({"key": "ours"}).join(theirs.rename({"key": "theirs"}), on="loose")
    for pair in space.engine.collect(pairs.sort("ours", "theirs").head(1)).to_pylist():
        count = totals(space.engine, pairs, pairs=~nw.col("loose").is_null())["pairs"]
        space.notes.append(
            f"{count:,} keys differ from keys in {name} only by {_DIFFERENCES}, and were not matched: "
            f'for example "{pair["ours"]}" and "{pair["theirs"]}".'
        )


def _with_loose(space: Workspace, keys: Frame) -> Frame:
    """Add `loose`: the `key` without what a person or a spreadsheet may change in it."""
    loose = nw.col("loose").str.replace_all(" ", "", literal=True)
    trimmed = nw.concat_str(nw.lit("/"), loose).str.replace_all("/0+", "/")
    return space.engine.with_unaccented(keys, "loose", "key").with_columns(loose=trimmed)


def caution_of_spellings(space: Workspace, rows: Frame, roles: Roles, total: int) -> None:
    """Caution where keys or categories that count as different are probably one."""
    # Comparing the keys of every row would take half as long as reading them. A spelling that matters is not rare.
    if (step := total // _ROWS_COMPARED) > 1:
        rows = rows.filter(nw.col("row") * _SCATTER % _PRIME < _PRIME // step)
    columns = {
        role: " + ".join(names) for role, names in roles.items() if role in ("account", "counterparty", "channel")
    }
    columns |= {f"context_{index}": name for index, name in enumerate(roles.get("context", ()))}
    distinct = [rows.select(key=column).unique().with_columns(column=nw.lit(column)) for column in columns]
    keys = _with_loose(space, stacked(space.engine, distinct))
    groups = keys.group_by("column", "loose").agg(one=nw.col("key").min(), other=nw.col("key").max())
    pair = nw.concat_str("one", "other", separator='" and "')
    alike = groups.filter(nw.col("one") != nw.col("other")).select("column", pair=pair)
    found = alike.group_by("column").agg(nw.col("pair").min(), count=nw.len())
    for each in sorted(space.engine.collect(found).to_pylist(), key=lambda each: each["column"]):
        space.cautions.append(
            f'In "{columns[each["column"]]}", values that differ only by {_DIFFERENCES} count as different, such as '
            f'"{each["pair"][:160]}" ({each["count"]:,} found). If they are the same, spell them alike in the input.'
        )


def note_large_keys(space: Workspace, rows: Frame, total: int) -> None:
    """Name the keys that hold so many rows that they may stand for "unknown"."""
    if total < _FEWEST_ROWS:
        return
    engine, large = space.engine, nw.col("count") >= _LARGE_SHARE * total
    # Counting by a thousand hashes is much cheaper than by account, and nearly always rules a large key out.
    hashes = rows.group_by((nw.col("key_hash") % 1024).alias("hash")).agg(count=nw.len())
    if not totals(engine, hashes, large=large)["large"]:
        return
    sizes = engine.cache(rows.group_by("account").agg(count=nw.len()))
    accounts = totals(engine, sizes, accounts=nw.col("count") > 0)["accounts"]
    for key in engine.collect(sizes.filter(large, nw.col("count") >= 5 * total / accounts).sort("account")).to_pylist():
        space.notes.append(
            f'The account "{key["account"]}" has {key["count"] / total:.0%} of the rows. '
            "If it is a placeholder, name it with --missing."
        )
