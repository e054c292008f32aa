"""One self-contained HTML page from a template, with everything that is filled in escaped."""

import math
import re
from functools import cache
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from wassprop import __version__

_ABSENT = "\N{EN DASH}"
_NUMERIC = re.compile(rf"[-+\N{{MINUS SIGN}}]?\d[\d.,]*(e[-+]\d+)?[%x]?|{_ABSENT}|")


def render(template: str, **context: Any) -> str:
    """Fill in one of `templates/`. A name that the template uses and `context` lacks is an error."""
    return _environment().get_template(template).render(context)


def number(value: float | None, digits: int = 0) -> str:
    """A number with thousands separators and `digits` decimals, or a dash where there is none."""
    return _ABSENT if value is None or math.isnan(value) else f"{value:z,.{digits}f}"


def percent(share: float | None, digits: int = 0) -> str:
    """A fraction as a percentage, or a dash where there is none."""
    return _ABSENT if share is None or math.isnan(share) else f"{share:z,.{digits}%}"


def money(amount: float | None) -> str:
    """An amount in whole units from 100 up, to the cent from 1 up, and to three significant digits below."""
    if amount is not None and 0 < abs(amount) < 1:
        return f"{amount:#.3g}"
    return number(amount, 2 if amount is not None and abs(amount) < 100 else 0)


def _cell(value: object) -> object:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None or isinstance(value, int):
        return number(value)
    return number(value, 3) if isinstance(value, float) else value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("wassprop.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, percent=percent, money=money, cell=_cell)
    environment.tests["numeric"] = lambda text: bool(_NUMERIC.fullmatch(str(text)))
    environment.globals["version"] = __version__
    return environment
