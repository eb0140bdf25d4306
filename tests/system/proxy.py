"""An HTTP proxy on loopback that delays, refuses, drops or cuts short what it passes on."""

import contextlib
import http.client
import http.server
import random
import threading
import time
from collections import Counter
from typing import Any


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Proxy"

    def relay(self) -> None:
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = proxy.next_fault(self.command, self.path)
        time.sleep(proxy.delay)
        if fault == "drop":
            self.close_connection = True
            return
        status, headers, content = 503, [("Retry-After", "0")], b""
        if fault != "throttle":
            with contextlib.closing(
                http.client.HTTPConnection("127.0.0.1", proxy.target)
            ) as server:
                passed = {
                    name: value for name, value in self.headers.items() if name.lower() != "expect"
                }
                server.request(self.command, self.path, body, passed)
                answer = server.getresponse()
                status, headers, content = answer.status, answer.getheaders(), answer.read()
        half = content[: len(content) // 2]
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() not in ("content-length", "transfer-encoding", "connection"):
                self.send_header(name, value)
        is_shrunk = fault == "shrink" and status == 206
        self.send_header("Content-Length", str(len(half if is_shrunk else content)))
        self.end_headers()
        self.wfile.write(half if is_shrunk or fault == "cut" else content)
        self.close_connection = fault == "cut"

    do_GET = do_PUT = do_DELETE = relay

    def log_message(self, *_: Any) -> None:
        pass


class Proxy(http.server.ThreadingHTTPServer):
    """`cut` ends a body early; `shrink` also gives it a length to match."""

    request_queue_size = 256

    def __init__(self, target: int, fault_rate: float = 0, delay: float = 0) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.target, self.fault_rate, self.delay = target, fault_rate, delay
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.faults: Counter[str] = Counter()
        self.requests: list[tuple[str, str]] = []
        self.down_after = float("inf")
        self.fault_when_down = "drop"
        self.random = random.Random(0)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def next_fault(self, method: str, path: str) -> str:
        self.requests.append((method, path))
        if len(self.requests) > self.down_after:
            return self.fault_when_down
        if self.random.random() >= self.fault_rate:
            return ""
        fault = self.random.choice(("throttle", "drop", "cut", "shrink"))
        self.faults[fault] += 1
        return fault

    def handle_error(self, *_: Any) -> None:
        """A client that has gone is no fault of the proxy's."""

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()
