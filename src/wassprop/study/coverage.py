"""Whether a bound held less often than it should, beyond what chance explains."""

from scipy.special import betainc

_SHORTFALL = 0.05
_CHANCE = 0.01


def falls_short(held: float | None, accounts: float, aim: float, *, looks: int = 1) -> bool:
    """Whether the share `held` misses its aim by a margin that matters, and that a sound bound would hardly ever show.

    `looks` is the number of groups tested, for a Bonferroni correction.
    """
    if held is None or held >= aim - _SHORTFALL:
        return False
    # The binomial CDF, in the form that takes fractional counts.
    return bool(betainc(accounts * (1 - held), accounts * held + 1, 1 - aim) < _CHANCE / looks)
