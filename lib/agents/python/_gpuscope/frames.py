"""Tells the user's own code from libraries."""

from __future__ import annotations

import os
import re
import sys
from functools import lru_cache

# Installed packages, Python's frozen modules, and the code that PyTorch generates.
_LIBRARY = re.compile(r"[/\\](site|dist)-packages[/\\]|^<frozen |^<eval_with_key>|[/\\]torchinductor_")
_AGENT_FOLDER = os.path.dirname(__file__) + os.sep
_STANDARD_FOLDER = os.path.dirname(os.__file__) + os.sep


@lru_cache(maxsize=4096)
def is_users(file: str) -> bool:
    # PyTorch may have been built in a folder of its own.
    torch_file = getattr(sys.modules.get("torch"), "__file__", None) or __file__
    folders = (_AGENT_FOLDER, _STANDARD_FOLDER, os.path.dirname(torch_file) + os.sep)
    return not (file.startswith(folders) or _LIBRARY.search(file))


def is_agents(file: str) -> bool:
    return file.startswith(_AGENT_FOLDER)
