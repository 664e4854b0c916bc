"""Lets the check call Python functions: a JSON line in for each request, and a marked line out."""

import json
import os
import queue
import sys
import threading
import traceback

_requests = queue.Queue()


def request_is_waiting():
    return not _requests.empty()


def _read_requests():
    for line in sys.stdin:
        _requests.put(json.loads(line))
    # The check has finished or died: leave the card at once, even in the middle of a workload.
    os._exit(0)


def serve(*functions):
    by_name = {function.__name__: function for function in functions}
    threading.Thread(target=_read_requests, daemon=True).start()
    while True:
        name, arguments = _requests.get()
        try:
            reply = {"value": by_name[name](**arguments)}
        except Exception:
            reply = {"error": traceback.format_exc()}
        # The mark tells a reply from whatever a library prints.
        print("\nreply " + json.dumps(reply), flush=True)
