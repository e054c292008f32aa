"""Read a protocol from a name, a TOML or JSON file and options, and refuse settings that make no sense."""

import difflib
import json
import math
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.resources import files
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any

from wassprop.errors import WasspropError
from wassprop.model.settings import MOST_CLASSES
from wassprop.study.protocol import (
    GLOBAL_METHODS,
    GRAPH_METHODS,
    LEARNED_GRAPHS,
    METRICS,
    PAYMENT_GRAPHS,
    SIMILARITY_GRAPHS,
    Protocol,
)
from wassprop.study.regimes import REGIMES

SHIPPED = ("default", "leakage-aware", "cosine")
MASKS = ("random", "nested", "activity", "component", "amount")


@dataclass(frozen=True)
class _Rule:
    wording: str
    holds: Callable[[Any], bool]


def _one_of(*choices: str) -> _Rule:
    return _Rule("one of " + ", ".join(choices), lambda value: value in choices)


def _whole(low: int, high: int) -> _Rule:
    return _Rule(f"a whole number from {low:,} to {high:,}", lambda value: type(value) is int and low <= value <= high)


def _number(wording: str, holds: Callable[[float], bool]) -> _Rule:
    return _Rule(wording, lambda value: type(value) in (int, float) and math.isfinite(value) and holds(value))


def _list(item: _Rule, least: int = 1) -> _Rule:
    def holds(value: Any) -> bool:
        return type(value) is tuple and all(map(item.holds, value)) and least <= len(value) == len(set(value))

    return _Rule(f"a list without repeats, each item {item.wording}", holds)


_TEXT = _Rule("text", lambda value: isinstance(value, str))
_FLAG = _Rule("true or false", lambda value: isinstance(value, bool))
_FRACTION = _number("a fraction between 0 and 1", lambda value: 0 < value < 1)
_POSITIVE = _number("a positive number", lambda value: value > 0)
_SIZE = _whole(2, 10**9)

RULES = {
    "name": _TEXT,
    "seed": _whole(0, 2**32 - 1),
    "currencies": _one_of("commonest", "pooled"),
    "min_transactions": _whole(1, 10**9),
    "min_amounts": _whole(1, 10**9),
    "classes": _whole(2, MOST_CLASSES),
    "cuts": _list(_POSITIVE, least=0),
    "cuts_from": _one_of("all", "retained"),
    "class_names": _list(_TEXT, least=0),
    "sampling": _one_of("stratified", "busiest"),
    "sample_size": _Rule(f"{_SIZE.wording}, or all", lambda value: value == "all" or _SIZE.holds(value)),
    "strata": _whole(1, 1000),
    "samples": _whole(1, 100),
    "short_sample": _one_of("all", "refuse"),
    "mask": _Rule(
        f"one of {', '.join(MASKS)}, group:COLUMN",
        lambda value: isinstance(value, str) and (value in MASKS or (value.startswith("group:") and value != "group:")),
    ),
    "rates": _list(_FRACTION),
    "replications": _whole(1, 1000),
    "focus_rate": _FRACTION,
    "regimes": _list(_one_of(*REGIMES)),
    "graphs": _list(_one_of(*LEARNED_GRAPHS, *SIMILARITY_GRAPHS, *PAYMENT_GRAPHS)),
    "features": _one_of("all", "core"),
    "affinity": _one_of("rbf", "cosine"),
    "neighbors": _whole(1, 1000),
    "epsilon": _POSITIVE,
    "cap_quantile": _number("above 0 and at most 1", lambda value: 0 < value <= 1),
    "std_ddof": _whole(0, 1),
    "empty_is_value": _FLAG,
    "path_measures": _FLAG,
    "methods": _list(_one_of(*GLOBAL_METHODS, *GRAPH_METHODS)),
    "ridge": _POSITIVE,
    "strongest": _whole(1, 1000),
    "tolerance": _POSITIVE,
    "max_sweeps": _whole(1, 10_000),
    "boundary_tolerance": _number("at least 0 and under 0.5", lambda value: 0 <= value < 0.5),
    "metric": _one_of(*METRICS),
    "exact_w1": _FLAG,
    "alpha": _FRACTION,
    "bounds": _FLAG,
    "confidence": _FRACTION,
    "backtest": _FLAG,
    "backtest_dates": _whole(1, 50),
    "percentiles": _list(_number("a number between 0 and 100", lambda value: 0 < value < 100)),
}

Source = str | PathLike[str] | Mapping[str, Any] | None


def read_settings(source: Source) -> dict[str, Any]:
    """What one source states, without what it inherits."""
    if source is None or isinstance(source, Mapping):
        return dict(source or {})
    if source in SHIPPED:
        return tomllib.loads(files(__package__).joinpath(f"protocols/{source}.toml").read_text(encoding="utf-8"))
    path = Path(source)
    try:
        text = path.read_text(encoding="utf-8-sig")
        settings = json.loads(text) if path.suffix.lower() == ".json" else tomllib.loads(text)
    except (OSError, ValueError, RecursionError) as error:
        hint = "Give leakage-aware, cosine, a TOML file, or the analysis_config.json of an earlier study."
        raise WasspropError(f'the protocol "{source}" cannot be read: {error}', hint) from error
    if not isinstance(settings, dict):
        raise WasspropError(f'the protocol "{source}" is not a table of settings.')
    return {"name": path.stem, **settings}


def make_protocol(stated: Mapping[str, Any]) -> Protocol:
    """The default protocol, changed by the one that `extends` names, then by the stated settings."""
    stated = dict(stated)
    base = stated.pop("extends", "default")
    _require("extends", base, _one_of(*SHIPPED))
    settings = read_settings("default") | read_settings(base) | stated
    settings = {key: _plain(value) for key, value in settings.items()}
    for key, value in settings.items():
        if key not in RULES:
            near = difflib.get_close_matches(key, RULES, n=1)
            raise WasspropError(f'a study has no setting "{key}".', f'Did you mean "{near[0]}"?' if near else "")
        _require(key, value, RULES[key])
    settings["rates"] = tuple(sorted(settings["rates"]))
    protocol = Protocol(**settings)
    _require_consistent(protocol)
    return protocol


def _plain(value: Any) -> Any:
    """NumPy's numbers as Python's, and any list as a tuple."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return tuple(map(_plain, value)) if isinstance(value, list | tuple) else value


def _require(key: str, value: Any, rule: _Rule) -> None:
    if not rule.holds(value):
        shown = list(value) if isinstance(value, tuple) else value
        raise WasspropError(f'the setting "{key}" must be {rule.wording}, but is {shown!r}.')


def _require_consistent(protocol: Protocol) -> None:
    if any(low >= high for low, high in pairwise(protocol.cuts)) or len(protocol.cuts) >= MOST_CLASSES:
        raise WasspropError(
            f"the cuts must ascend and number fewer than {MOST_CLASSES}, but are {list(protocol.cuts)}."
        )
    if not set(protocol.methods) & set(GRAPH_METHODS):
        raise WasspropError("none of the methods uses a graph.", f"Add one of {', '.join(GRAPH_METHODS)}.")
    if not protocol.fixed_graphs:
        raise WasspropError("a study needs a graph to compare the learned ones with.", "Add one, such as --graph knn.")
    if protocol.samples > 1 and (protocol.sampling == "busiest" or protocol.sample_size == "all"):
        raise WasspropError(
            "repeated samples of the busiest accounts, or of all accounts, would all be the same.",
            'Leave out --samples, or use sampling = "stratified" with a sample size.',
        )
