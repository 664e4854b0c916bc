"""Tells whose code a frame is."""

from __future__ import annotations

import os
import re
import sys
from functools import lru_cache

_INSTALLED = re.compile(r"[/\\](site|dist)-packages[/\\]")
# Python's frozen modules, and the code that PyTorch generates.
_GENERATED = re.compile(r"^<frozen |^<eval_with_key>|[/\\]torchinductor_")
_AGENT_FOLDER = os.path.dirname(__file__) + os.sep
_STANDARD_FOLDER = os.path.dirname(os.__file__) + os.sep


def is_agents(file: str) -> bool:
    return file.startswith(_AGENT_FOLDER)


def _is_pytorchs(file: str) -> bool:
    # It may have been built in a folder of its own.
    return file.startswith(os.path.dirname(getattr(sys.modules.get("torch"), "__file__", None) or __file__) + os.sep)


@lru_cache(maxsize=16384)
def is_users(file: str) -> bool:
    is_other = _INSTALLED.search(file) or _GENERATED.search(file) or file.startswith(_STANDARD_FOLDER)
    return not (is_other or is_agents(file) or _is_pytorchs(file))


@lru_cache(maxsize=16384)
def is_third_party(file: str) -> bool:
    """An installed package that is built on PyTorch, such as a trainer or a collection of models."""
    return bool(_INSTALLED.search(file)) and not is_agents(file) and not _is_pytorchs(file)
