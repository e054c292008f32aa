"""Every account's distribution of payment sizes, by Wasserstein propagation."""

from importlib import import_module
from typing import TYPE_CHECKING

from wassprop.errors import WasspropError

__version__ = "0.3.0"
__all__ = [
    "WassersteinPropagation",
    "WasspropError",
    "__version__",
    "evaluate",
    "load",
    "reconstruct",
    "simulate",
    "to_quantiles",
    "to_shares",
    "w2_scorer",
]

# Each name is imported on first use, so that `import wassprop` loads no numerical library.
_MODULES = {
    "WassersteinPropagation": "estimator",
    "evaluate": "jobs.evaluate",
    "load": "jobs.predict",
    "reconstruct": "jobs.reconstruct",
    "simulate": "jobs.simulate",
    "to_quantiles": "transport.quantiles",
    "to_shares": "transport.quantiles",
    "w2_scorer": "estimator",
}

if TYPE_CHECKING:
    from wassprop.estimator import WassersteinPropagation, w2_scorer
    from wassprop.jobs.evaluate import evaluate
    from wassprop.jobs.predict import load
    from wassprop.jobs.reconstruct import reconstruct
    from wassprop.jobs.simulate import simulate
    from wassprop.transport.quantiles import to_quantiles, to_shares
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
