"""A mock of the Docker API on a socket of the test's own, for answers that the real engine here can't give."""

import json
import re
import socketserver
import tempfile
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

_USUAL_ANSWERS = {
    "GET /version": (200, {"ApiVersion": "1.41", "Arch": "amd64"}),
    "GET /info": (200, {}),
    "GET /images/": (200, {"Id": "sha256:1", "Config": {}}),
}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self):
        request = f"{self.command} {re.sub(r'^/v[0-9.]+', '', self.path)}"
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((request, body))
        matching = (each for start, each in self.server.answers.items() if request.startswith(start))
        answer = next(matching, (404, {"message": "not found"}))
        status, document = answer(body) if callable(answer) else answer
        data = json.dumps(document).encode() + b"\r\n"
        with suppress(OSError):  # The client may be gone.
            self.send_response(status)
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()
            self.wfile.write(b"%x\r\n%s\r\n0\r\n\r\n" % (len(data), data))

    do_GET = do_POST = do_DELETE = answer  # noqa: N815

    def log_message(self, *arguments):
        pass


@contextmanager
def mock_engine(answers):
    """`answers` maps the start of a request to a status and a document, or to a function that gives them."""
    with tempfile.TemporaryDirectory() as folder:  # Short, for the sake of the socket.
        server = socketserver.ThreadingUnixStreamServer(f"{folder}/socket", _Handler)
        server.daemon_threads, server.answers, server.requests = True, {**_USUAL_ANSWERS, **answers}, []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield SimpleNamespace(env={"DOCKER_HOST": f"unix://{folder}/socket"}, requests=server.requests)
        finally:
            server.shutdown()
            server.server_close()
