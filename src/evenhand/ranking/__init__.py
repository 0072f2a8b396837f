"""Fairness for recommenders: creators' exposure, users' quality, and re-ranking to balance them."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evenhand.ranking.auditing import RankingAudit, audit
    from evenhand.ranking.online import Reranker
    from evenhand.ranking.reranking import Reranking, rerank

__all__ = ["RankingAudit", "Reranker", "Reranking", "audit", "rerank"]

# The gate and the monitor import `ranking.tallies` on every run, and must not wait for the engines or the solver.
_MODULES = {
    "RankingAudit": "audited",
    "audit": "auditing",
    "Reranker": "online",
    "Reranking": "reranked",
    "rerank": "reranking",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
