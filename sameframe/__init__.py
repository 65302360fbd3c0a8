"""Spot re-uploaded videos as they arrive."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sameframe.api.public import *  # noqa: F403

# onnxruntime reports to Microsoft, and stores a device id, unless this is set before it loads.
# Every process of ours comes through here first.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def __getattr__(name: str) -> object:
    """Exports load on first use, so that the command and its workers start quickly."""
    if name.islower() and name not in ("compare", "compare_async", "read_uploads", "__all__"):
        raise AttributeError(f"module 'sameframe' has no attribute {name!r}")
    return getattr(import_module("sameframe.api.public"), name)
