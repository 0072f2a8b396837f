"""Fairness audits for machine learning, with intervals that hold."""

import importlib
from typing import TYPE_CHECKING, Any

from evenhand.errors import EvenhandError, InputError, MissingExtraError, NotCertifiedError
from evenhand.version import __version__

if TYPE_CHECKING:
    from evenhand import metrics, mitigate, ranking
    from evenhand.assess.adjusting.adjusted import Adjusted, adjusted
    from evenhand.assess.auditing.audit import Audit, audit
    from evenhand.assess.auditing.findings import Finding
    from evenhand.assess.auditing.sample_size import SampleSize, sample_size
    from evenhand.assess.auditing.scan import Scan, scan
    from evenhand.assess.causes.counterfactual import Counterfactual, counterfactual
    from evenhand.assess.causes.individual import Individual, individual
    from evenhand.assess.causes.proxies import Proxies, proxies
    from evenhand.assess.change.explain import Explanation, explain_change
    from evenhand.assess.change.explanation import Change
    from evenhand.assess.combined import combine, load_result, result_schema
    from evenhand.assess.matching.matched import MatchedFiles, matched_files
    from evenhand.data.counting import tally
    from evenhand.data.tally import Tally
    from evenhand.govern.funnels.funnel import Funnel, funnel
    from evenhand.govern.gate import Gate, gate
    from evenhand.govern.impact import Impact, impact
    from evenhand.govern.law144 import Law144, law144
    from evenhand.govern.policy import Policy
    from evenhand.govern.review import Packet, record_review, review
    from evenhand.metrics.results import Gap
    from evenhand.monitor.alerts import Alert
    from evenhand.monitor.monitor import Monitor, Status
    from evenhand.monitor.overview import Overview, monitor_overview
    from evenhand.parts import Estimate

# Each name is imported when it is first used, so that a command pays only for its own job.
_HOMES = {
    "Adjusted": "assess.adjusting.results",
    "Alert": "monitor.alerts",
    "Audit": "assess.auditing.audit",
    "Change": "assess.change.explanation",
    "Counterfactual": "assess.causes.counterfactual",
    "Estimate": "parts",
    "Explanation": "assess.change.explain",
    "Finding": "assess.auditing.findings",
    "Funnel": "govern.funnels.funnel",
    "Gap": "metrics.results",
    "Gate": "govern.gate",
    "Impact": "govern.impact",
    "Individual": "assess.causes.individual",
    "Law144": "govern.law144",
    "MatchedFiles": "assess.matching.matched",
    "Monitor": "monitor.monitor",
    "Overview": "monitor.overview",
    "Packet": "govern.review",
    "Policy": "govern.policy",
    "Proxies": "assess.causes.proxies",
    "SampleSize": "assess.auditing.sample_size",
    "Scan": "assess.auditing.scan",
    "Status": "monitor.monitor",
    "Tally": "data.tally",
    "adjusted": "assess.adjusting.adjusted",
    "audit": "assess.auditing.audit",
    "combine": "assess.combined",
    "counterfactual": "assess.causes.counterfactual",
    "explain_change": "assess.change.explain",
    "funnel": "govern.funnels.funnel",
    "gate": "govern.gate",
    "impact": "govern.impact",
    "individual": "assess.causes.individual",
    "law144": "govern.law144",
    "load_result": "assess.combined",
    "matched_files": "assess.matching.matched",
    "metrics": "metrics",
    "mitigate": "mitigate",
    "monitor_overview": "monitor.overview",
    "proxies": "assess.causes.proxies",
    "ranking": "ranking",
    "record_review": "govern.review",
    "result_schema": "assess.combined",
    "review": "govern.review",
    "sample_size": "assess.auditing.sample_size",
    "scan": "assess.auditing.scan",
    "tally": "data.counting",
}

__all__ = [
    "Adjusted",
    "Alert",
    "Audit",
    "Change",
    "Counterfactual",
    "Estimate",
    "EvenhandError",
    "Explanation",
    "Finding",
    "Funnel",
    "Gap",
    "Gate",
    "Impact",
    "Individual",
    "InputError",
    "Law144",
    "MatchedFiles",
    "MissingExtraError",
    "Monitor",
    "NotCertifiedError",
    "Overview",
    "Packet",
    "Policy",
    "Proxies",
    "SampleSize",
    "Scan",
    "Status",
    "Tally",
    "__version__",
    "adjusted",
    "audit",
    "combine",
    "counterfactual",
    "explain_change",
    "funnel",
    "gate",
    "impact",
    "individual",
    "law144",
    "load_result",
    "matched_files",
    "metrics",
    "mitigate",
    "monitor_overview",
    "proxies",
    "ranking",
    "record_review",
    "result_schema",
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
