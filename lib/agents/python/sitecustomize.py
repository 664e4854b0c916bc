"""Starts gpuscope's agent. `gpuscope run` puts this on PYTHONPATH, so it must be harmless on any Python, even 2.7."""

import os
import sys

# Python 2 empties a module as soon as it leaves sys.modules.
_this_module = sys.modules.pop(__name__)
_folder = os.path.dirname(os.path.abspath(__file__))

try:
    # The package is already there when one `gpuscope run` is inside another.
    if sys.version_info >= (3, 8) and os.environ.get("GPUSCOPE_AGENT_EVENTS") and "_gpuscope" not in sys.modules:
        from _gpuscope.attach import attach

        attach()
except Exception:
    # With no message from this process, the report says that the agent did not attach.
    pass

sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _folder]

# The job's own. Where it has none, Python's start-up expects and ignores the ImportError.
__import__(__name__)
