"""Jobs, their results, and what people do with them. The names below load when they are first used."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from inkmill_worker.corrections import corrected_documents, corrected_pages
    from inkmill_worker.exporting.run import export
    from inkmill_worker.results import Results

__all__ = ["Results", "corrected_documents", "corrected_pages", "export"]
_MODULES = {
    "Results": "results",
    "corrected_documents": "corrections",
    "corrected_pages": "corrections",
    "export": "exporting.run",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(f"{__name__}.{_MODULES[name]}:{name}")
