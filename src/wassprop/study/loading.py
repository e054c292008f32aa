"""Read a protocol from a name, a TOML or JSON file, or a dictionary."""

import json
import tomllib
from collections.abc import Mapping
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

from wassprop.errors import WasspropError
from wassprop.options import one_of, split
from wassprop.settings import Settings
from wassprop.study.protocol import MODEL_OPTIONS, Protocol

SHIPPED = ("default", "leakage-aware", "cosine")

Source = str | PathLike[str] | Mapping[str, Any] | None


def read_settings(source: Source) -> dict[str, Any]:
    """What one source states, without what it inherits."""
    if source is None or isinstance(source, Mapping):
        return dict(source or {})
    if source == "default":
        return {}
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
    base = one_of(*SHIPPED).check('the setting "extends"', stated.pop("extends", "default"))
    own, model = split(read_settings(base) | stated, Protocol.options(), MODEL_OPTIONS)
    # Cuts take the place of a number of classes, which may be inherited. A file writes no cuts as an empty list.
    cuts = model.get("cuts", ())
    model.pop("cuts" if isinstance(cuts, list | tuple) and not cuts else "classes", None)
    return Protocol(model=Settings(**model), **own)
