"""The engines that `record` and `check` can run. docs/guides/engines.md shows how to add your own.

Each runs in a process of its own, perhaps in another Python that has only NumPy beside the engine.
"""

from ._engine import Engine, Prompt, Settings, Unsupported

__all__ = ["Engine", "Prompt", "Settings", "Unsupported"]
