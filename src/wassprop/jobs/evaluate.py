"""`evaluate`: hide accounts whose profiles are known, reconstruct them, and compare the methods."""

from collections.abc import Mapping
from typing import Any

from wassprop.errors import WasspropError
from wassprop.jobs.evaluation import Evaluation
from wassprop.jobs.record import MACHINE, READING, repeatable
from wassprop.options import split
from wassprop.reading.opening import open_ledger
from wassprop.reading.options import Reading
from wassprop.study.loading import Source, make_protocol, read_settings
from wassprop.study.protocol import MODEL_OPTIONS, Protocol
from wassprop.study.runner import run_study

# The mask names the column of segments.
_READING = READING - {"segment"}
# Repeatable options are singular on the command line, and `rates` is the table of exchange rates there.
_LISTS = {"rate": "rates", "regime": "regimes", "graph": "graphs", "method": "methods"}


def evaluate(transactions: Any, *, accounts: Any = None, protocol: Source = None, **options: Any) -> Evaluation:
    """Run a study on paths or a frame of transactions.

    `protocol` is "leakage-aware", "cosine", a TOML file, an earlier study's analysis_config.json, or a dictionary of
    settings. Without one, `auto` is compared with the papers' methods and the control. `options` are those of the
    command line, and any other setting of a protocol; they take precedence over it.
    """
    if transactions is None:
        raise WasspropError("a study needs transactions.", "Give one or more files.")
    settings = read_settings(protocol)
    given, chosen = split(options, _READING, {*Protocol.options(), *MODEL_OPTIONS, *_LISTS, "extends"} - _READING)
    reading = _stated_reading(settings.pop("reading", {})) | given
    settings |= {_LISTS.get(key, key): value for key, value in chosen.items()}
    if "classes" in chosen and "cuts" not in chosen:
        settings["cuts"] = []
    if "mask" in chosen and "bounds" not in chosen:
        settings["bounds"] = True
    plan = make_protocol(settings)
    if isinstance(reading.get("rates"), list | tuple):
        raise WasspropError("rates is the table of exchange rates.", "Give the shares of accounts to hide as rate.")

    how = Reading(**reading, segment=plan.mask_column or None)
    with open_ledger(transactions, accounts, how, label=plan.label) as ledger:
        study = run_study(ledger, plan)
        return Evaluation(study, repeatable(reading), ledger.record(), ledger.native, ledger.access)


def _stated_reading(stated: Any) -> dict[str, Any]:
    if not isinstance(stated, Mapping) or not set(stated) <= _READING - MACHINE:
        known = ", ".join(sorted(_READING - MACHINE))
        raise WasspropError(f'the protocol\'s "reading" must be a table with keys among: {known}.')
    return dict(stated)
