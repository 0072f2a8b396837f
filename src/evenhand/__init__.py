"""Fairness audits for machine learning, with intervals that hold."""

import importlib
from typing import TYPE_CHECKING, Any

from evenhand.errors import EvenhandError, InputError, MissingExtraError, NotCertifiedError
from evenhand.version import __version__

if TYPE_CHECKING:
    from evenhand import metrics, mitigate, ranking
    from evenhand.assess.audit import Audit, audit
    from evenhand.assess.combined import combine
    from evenhand.assess.counterfactual import Counterfactual, counterfactual
    from evenhand.assess.explain import Explanation, explain_change
    from evenhand.assess.individual import Individual, individual
    from evenhand.assess.proxies import Proxies, proxies
    from evenhand.assess.sample_size import SampleSize, sample_size
    from evenhand.assess.scan import Scan, scan
    from evenhand.data.counting import tally
    from evenhand.data.tally import Tally
    from evenhand.govern.gate import Gate, gate
    from evenhand.govern.impact import Impact, impact
    from evenhand.govern.policy import Policy
    from evenhand.govern.review import Packet, record_review, review
    from evenhand.monitor.monitor import Monitor, Status
    from evenhand.result import Estimate

# Each name is imported when it is first used, so that a command pays only for its own job.
_HOMES = {
    "Audit": "assess.audit",
    "Counterfactual": "assess.counterfactual",
    "Estimate": "result",
    "Explanation": "assess.explain",
    "Gate": "govern.gate",
    "Impact": "govern.impact",
    "Individual": "assess.individual",
    "Monitor": "monitor.monitor",
    "Packet": "govern.review",
    "Policy": "govern.policy",
    "Proxies": "assess.proxies",
    "SampleSize": "assess.sample_size",
    "Scan": "assess.scan",
    "Status": "monitor.monitor",
    "Tally": "data.tally",
    "audit": "assess.audit",
    "combine": "assess.combined",
    "counterfactual": "assess.counterfactual",
    "explain_change": "assess.explain",
    "gate": "govern.gate",
    "impact": "govern.impact",
    "individual": "assess.individual",
    "metrics": "metrics",
    "mitigate": "mitigate",
    "proxies": "assess.proxies",
    "ranking": "ranking",
    "record_review": "govern.review",
    "review": "govern.review",
    "sample_size": "assess.sample_size",
    "scan": "assess.scan",
    "tally": "data.counting",
}

__all__ = [
    "Audit",
    "Counterfactual",
    "Estimate",
    "EvenhandError",
    "Explanation",
    "Gate",
    "Impact",
    "Individual",
    "InputError",
    "MissingExtraError",
    "Monitor",
    "NotCertifiedError",
    "Packet",
    "Policy",
    "Proxies",
    "SampleSize",
    "Scan",
    "Status",
    "Tally",
    "__version__",
    "audit",
    "combine",
    "counterfactual",
    "explain_change",
    "gate",
    "impact",
    "individual",
    "metrics",
    "mitigate",
    "proxies",
    "ranking",
    "record_review",
    "review",
    "sample_size",
    "scan",
    "tally",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'evenhand' has no attribute '{name}'")
        module = importlib.import_module(f"evenhand.{_HOMES[name]}")
        globals()[name] = module if _HOMES[name] == name else getattr(module, name)
        return globals()[name]


def __dir__() -> list[str]:
    return __all__
