"""tam's verbs as functions over polars frames: `model = tamcli.fit(spec, frame)`, `tamcli.predict(model, frame)`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tamcli.errors import CheckFailed, DataError, LeakageError, ModelFileError, SpecError, TamError, UsageError
from tamcli.version import __version__

if TYPE_CHECKING:
    from tamcli.authoring.init import init
    from tamcli.authoring.search import search
    from tamcli.engine.backtest import backtest
    from tamcli.engine.check.run import schema_check
    from tamcli.engine.explain import explain
    from tamcli.engine.fit import fit
    from tamcli.engine.model import FittedModel
    from tamcli.engine.modelfile import load_model, save_model
    from tamcli.engine.predict import predict
    from tamcli.engine.update import update
    from tamcli.spec.load import load_spec
    from tamcli.spec.spec import Spec

# Imported on first use, so that `tam --help` does not wait for polars.
_HOMES = {
    "FittedModel": "engine.model",
    "Spec": "spec.spec",
    "backtest": "engine.backtest",
    "explain": "engine.explain",
    "fit": "engine.fit",
    "init": "authoring.init",
    "load_model": "engine.modelfile",
    "load_spec": "spec.load",
    "predict": "engine.predict",
    "save_model": "engine.modelfile",
    "schema_check": "engine.check.run",
    "search": "authoring.search",
    "update": "engine.update",
}

__all__ = [
    "CheckFailed",
    "DataError",
    "FittedModel",
    "LeakageError",
    "ModelFileError",
    "Spec",
    "SpecError",
    "TamError",
    "UsageError",
    "__version__",
    "backtest",
    "explain",
    "fit",
    "init",
    "load_model",
    "load_spec",
    "predict",
    "save_model",
    "schema_check",
    "search",
    "update",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tamcli' has no attribute '{name}'")
    return getattr(import_module(f"tamcli.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
