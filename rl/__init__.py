"""tdlab: experiments in value-based reinforcement learning.

Public names load on first use, so that training never pays for pandas, matplotlib or torch.
"""

import importlib
from typing import Any

from rl.origin import sources  # noqa: F401  It notes what this process has imported, and when.

_PUBLIC = {
    "rl.errors": ["InputError", "RunError", "StoreWarning"],
    "rl.api": ["run", "solve", "load_agent", "verify", "evaluate", "import_runs", "label"],
    "rl.analysis.finding": ["list_runs", "diff"],
    "rl.analysis.load": ["load_runs", "load_scalars", "load_episodes"],
    "rl.analysis.scoring": ["scores"],
    "rl.analysis.summary": ["summarize"],
    "rl.analysis.comparison": ["compare"],
    "rl.analysis.across": ["aggregate", "improvement"],
    "rl.analysis.claims": ["check_claims", "effects"],
    "rl.reporting.style": ["Style"],
    "rl.reporting.curve_figures": ["plot_curves", "plot_episodes", "plot_overview"],
    "rl.reporting.score_figures": ["plot_scores", "plot_sensitivity", "plot_grid"],
    "rl.reporting.across_figures": [
        "plot_aggregate",
        "plot_improvement",
        "plot_aggregate_curves",
        "plot_profiles",
    ],
    "rl.reporting.search_figure": ["plot_search"],
    "rl.reporting.value_figures": ["plot_values", "plot_policy"],
    "rl.reporting.report": ["report"],
}
_HOMES = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rl' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
