"""`evaluate`: hide accounts whose profiles are known, reconstruct them, and compare the methods."""

import dataclasses
from collections.abc import Mapping
from os import PathLike, fspath
from typing import Any

from wassprop.errors import WasspropError
from wassprop.jobs.evaluate_result import Evaluation
from wassprop.models.settings import Settings
from wassprop.study.loading import Source, make_protocol, read_settings
from wassprop.study.runner import run_study
from wassprop.tables.ledger import open_ledger
from wassprop.tables.reading import Reading

_READING = {field.name for field in dataclasses.fields(Reading)} - {"segment"}
# These change how the rows are read but not what is read, so a repeated run need not share them.
_MACHINE = {"engine", "master", "memory", "threads"}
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
    reading = _stated_reading(settings.pop("reading", {}))
    for key, value in options.items():
        if value is None:
            continue
        if key in _READING:
            reading[key] = value
        elif key in _LISTS:
            settings[_LISTS[key]] = [value] if isinstance(value, str | float | int) else value
        elif key in ("cuts", "percentiles"):
            # These may be text with commas, which is read as every command reads it.
            settings[key] = getattr(Settings(**{key: value}), key)
        else:
            settings[key] = value
    if options.get("classes") is not None and options.get("cuts") is None:
        settings["cuts"] = []
    if options.get("mask") is not None and options.get("bounds") is None:
        settings["bounds"] = True
    chosen = make_protocol(settings)
    if isinstance(reading.get("rates"), list | tuple):
        raise WasspropError("rates is the table of exchange rates.", "Give the shares of accounts to hide as rate.")

    with open_ledger(transactions, accounts, Reading(**reading, segment=chosen.mask_column or None)) as ledger:
        study = run_study(ledger, chosen)
        repeatable = {key: _recorded(value) for key, value in reading.items() if key not in _MACHINE}
        return Evaluation(study, repeatable, ledger.record(), ledger.native)


def _stated_reading(stated: Any) -> dict[str, Any]:
    if not isinstance(stated, Mapping) or not set(stated) <= _READING - _MACHINE:
        known = ", ".join(sorted(_READING - _MACHINE))
        raise WasspropError(f'the protocol\'s "reading" must be a table with keys among: {known}.')
    return dict(stated)


def _recorded(value: Any) -> Any:
    """A reading option as JSON. A frame of exchange rates cannot be stored, and has to be given again."""
    if isinstance(value, str | bool | int | float):
        return value
    if isinstance(value, list | tuple):
        return [_recorded(item) for item in value]
    if isinstance(value, Mapping):
        return {key: _recorded(item) for key, item in value.items()}
    if isinstance(value, PathLike):
        return fspath(value)
    return value.isoformat() if hasattr(value, "isoformat") else f"<{type(value).__name__}>"
