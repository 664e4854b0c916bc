"""An HTTP server on a free local port, and a client that calls it at random times."""

import random
import threading
import time
from collections.abc import Callable
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer


def serve_requests(routes: dict[str, Callable[[int], object]], count: int) -> None:
    """Each route takes the length of the request's text."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            text = self.rfile.read(int(self.headers["Content-Length"]))
            answer = str(routes[self.path](len(text))).encode()
            self.send_response_only(200)
            self.end_headers()
            self.wfile.write(answer)

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    traffic = random.Random(1)
    for _ in range(count):
        connection = HTTPConnection("127.0.0.1", server.server_port)
        connection.request("POST", traffic.choice(list(routes)), "x" * traffic.randint(64, 256))
        connection.getresponse().read()
        time.sleep(traffic.expovariate(200))
    server.shutdown()
