"""The limits of all accounts in a few figures, for the record of `reconstruct`."""

import narwhals.stable.v2 as nw

from wassprop.engines.engine import Frame
from wassprop.engines.output import Output, query_name
from wassprop.jobs.record import Record, iso
from wassprop.jobs.reported import figures, leading
from wassprop.limits.inputs import COHORTS, ESTABLISHED
from wassprop.settings import Settings
from wassprop.totals.forecast import RETURN_CHANCE

_SPREAD = {"low": 0.1, "median": 0.5, "high": 0.9}
_BINS_PER_DECADE = 8
_SHOWN = 10
_MOST_CURRENCIES = 8


def limit_record(tables: dict[str, Output], settings: Settings, currencies: tuple[str, ...]) -> Record:
    """Amounts are in the first currency, which has the most, unless they stand under the name of another."""
    profiles, name = tables["profiles"], settings.limit_name
    named = "currency" in profiles.schema.names
    main = nw.col("currency") == currencies[0] if named else None
    limit, amounts, rows = nw.col(query_name(name)), nw.col("n_amounts"), nw.col("n_transactions")
    kinds = [amounts >= ESTABLISHED, (amounts > 0) & (amounts < ESTABLISHED), (amounts == 0) & (rows > 0), rows == 0]
    columns = ["n_amounts", "last_seen", f"{name}_low", f"{name}_high", "reliable", "reason"]
    terms = {
        "kinds": {kind: _among(limit, among, main) for kind, among in zip(COHORTS, kinds, strict=True)},
        "currencies": {
            currency: _among(limit, nw.col("currency") == currency, None)
            for currency in (currencies[:_MOST_CURRENCIES] if len(currencies) > 1 else ())
        },
        "spread": _spread(settings.percentile_names, main),
    }
    return {
        "name": name,
        "currency": currencies[0],
        **figures(profiles, terms),
        "histogram": _histogram(profiles, limit, main),
        "highest": leading(profiles, columns, name, _SHOWN, among=main),
        "doubted": leading(profiles, [name, *columns], "n_transactions", _SHOWN, among=~nw.col("reliable")),
        "totals": _totals(tables["totals"], settings, main) if "totals" in tables else None,
        "groups": len(tables["profiles_by"]) if "profiles_by" in tables else None,
    }


def _where(values: nw.Expr, condition: nw.Expr | None) -> nw.Expr:
    return values if condition is None else nw.when(condition).then(values)


def _among(limit: nw.Expr, among: nw.Expr, main: nw.Expr | None) -> dict[str, nw.Expr]:
    """How many of some accounts have a limit, and the median and highest of those in the `main` currency."""
    money = _where(limit, among if main is None else among & main)
    return {"accounts": _where(limit, among).count(), "median": money.quantile(0.5, "linear"), "highest": money.max()}


def _spread(names: list[str], main: nw.Expr | None) -> dict[str, dict[str, nw.Expr]]:
    def terms(values: nw.Expr) -> dict[str, nw.Expr]:
        middle = {label: values.quantile(level, "linear") for label, level in _SPREAD.items()}
        return {"lowest": values.min(), **middle, "highest": values.max()}

    return {name: terms(_where(nw.col(query_name(name)), main)) for name in names}


def _histogram(profiles: Output, limit: nw.Expr, main: nw.Expr | None) -> Record:
    """The accounts whose limit lies from each amount up to `factor` times as much."""

    def count(frame: Frame) -> Frame:
        bins = frame.select(bin=(_where(limit, main).log(10) * _BINS_PER_DECADE).floor()).drop_nulls()
        return bins.group_by("bin").agg(accounts=nw.len()).sort("bin")

    found = profiles.query(count).to_pydict()
    starts = [10 ** (place / _BINS_PER_DECADE) for place in found["bin"]]
    return {"factor": 10 ** (1 / _BINS_PER_DECADE), "from": starts, "accounts": found["accounts"]}


def _totals(totals: Output, settings: Settings, main: nw.Expr | None) -> Record:
    """An alert rate times `exposed` is the number of alerts to expect in a period. A dormant account raises fewer."""
    exposed = (nw.col("chance_of_any") / RETURN_CHANCE).clip(upper_bound=1).sum()
    name = f"total_{settings.limit_name}"
    active = nw.col(query_name(name)) > 0
    spread, period = _spread([name], active if main is None else active & main), nw.col("period")
    dormant = nw.when(~active).then(period).count()
    found = figures(totals, {"period": period.min(), "exposed": exposed, "dormant": dormant, "spread": spread})
    found["highest"] = leading(totals, ["expected_total", "reliable"], name, _SHOWN, among=main)
    return found | {"period": iso(found["period"]), "exposed": round(found["exposed"] or 0.0, 2)}
