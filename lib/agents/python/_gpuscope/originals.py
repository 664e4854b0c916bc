"""Standard modules as they were when the agent started.

A job's tests may replace their functions. The agent must not use up a mock's values, or write to a made-up file.
"""

from __future__ import annotations

import json
import os
import time
from types import SimpleNamespace
from typing import TYPE_CHECKING

__all__ = ["json", "os", "time"]

if not TYPE_CHECKING:
    json, os, time = (SimpleNamespace(**vars(module)) for module in (json, os, time))
