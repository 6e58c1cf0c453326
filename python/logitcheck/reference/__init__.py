"""Runs the reference for a replay. docs/reference/replay.md shows how to add candidates."""

from ._edits import Attention, Edits
from ._loading import loader, read_candidates
from ._mistake import Candidate, Fit, Mistake, Scope
from ._server import serve

__all__ = [
    "Attention",
    "Candidate",
    "Edits",
    "Fit",
    "Mistake",
    "Scope",
    "loader",
    "read_candidates",
    "serve",
]
