"""Stand-ins on loopback for a chat server and for the hub."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def serving(respond):
    """`respond(request, body)` gives a status, headers and a body; or None, to hang up."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if (response := respond(self, json.loads(sent or "null"))) is None:
                return
            status, headers, body = response
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            with suppress(ConnectionError):
                self.send_response(status)
                for name, value in (
                    {"Content-Type": "application/json", "Content-Length": len(body)} | headers
                ).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(b"" if self.command == "HEAD" else body)

        do_GET = do_HEAD = do_POST = answer

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def completion(text, finish="stop"):
    """One that is cut off has no counts, which would have to match the request's budget."""
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish}
    usage = None if finish == "length" else {"prompt_tokens": 7, "completion_tokens": 2, "total_tokens": 9}
    return 200, {}, {"choices": [choice], "usage": usage}


def refusal(status, message, **headers):
    return status, headers, {"error": {"message": message}}
