"""Real SPARQL servers on loopback, and a proxy that makes one misbehave."""

import json
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qs

import httpx2

from tests.support.processes import free_port

OXIGRAPH = Path(sys.executable).with_name("oxigraph")
VIRTUOSO_GRAPH = "http://example.org/graph"
_VIRTUOSO_INI = """[Database]
DatabaseFile = v.db
ErrorLogFile = v.log
LockFile = v.lck
TransactionFile = v.trx
xa_persistent_file = v.pxa
[TempDatabase]
DatabaseFile = t.db
TransactionFile = t.trx
[Parameters]
ServerPort = 127.0.0.1:{sql}
DisableUnixSocket = 1
DirsAllowed = ., {allowed}
NumberOfBuffers = 40000
[HTTPServer]
ServerPort = 127.0.0.1:{http}
ServerThreads = 10
[SPARQL]
ResultSetMaxRows = {most_rows}
"""


@contextmanager
def _running(command, url, folder=None):
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        for _ in range(1200):
            assert process.poll() is None, f"{command[0]} has ended"
            try:
                httpx2.post(url, data={"query": "ASK {}"}).raise_for_status()
                break
            except httpx2.HTTPError:
                time.sleep(0.1)
        yield url
    finally:
        process.kill()
        process.wait()


@contextmanager
def oxigraph(triples, folder):
    """Gives the URL of its endpoint, which holds the file `triples`."""
    subprocess.run([OXIGRAPH, "load", "-l", folder, "-f", triples], check=True, capture_output=True)
    address = f"127.0.0.1:{free_port()}"
    with _running([OXIGRAPH, "serve", "-l", folder, "-b", address], f"http://{address}/query") as url:
        yield url


def update(url, statement):
    httpx2.post(url.replace("/query", "/update"), data={"update": statement}).raise_for_status()


@contextmanager
def virtuoso(triples, folder, most_rows=10_000):
    sql, http = free_port(), free_port()
    folder.mkdir()
    settings = _VIRTUOSO_INI.format(sql=sql, http=http, allowed=triples.parent, most_rows=most_rows)
    (folder / "virtuoso.ini").write_text(settings)
    with _running(["virtuoso-t", "+foreground"], f"http://127.0.0.1:{http}/sparql", folder) as url:
        load = f"EXEC=DB.DBA.TTLP_MT(file_to_string_output('{triples}'), '', '{VIRTUOSO_GRAPH}', 0);"
        subprocess.run(["isql-vt", f"127.0.0.1:{sql}", "dba", "dba", load], check=True, capture_output=True)
        yield url


@contextmanager
def proxy(url):
    """Set `.meddle` to a function from a query and its result to a result, or to a status, headers and a body."""
    seen = SimpleNamespace(queries=[], headers=[], rows=0, meddle=lambda query, result: result)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
            (query,) = form.pop("query")
            assert not form
            seen.queries.append(query)
            seen.headers.append(self.headers)
            result = upstream.post(url, data={"query": query}).json()
            seen.rows += len(result["results"]["bindings"])
            result = seen.meddle(query, result)
            status, headers, body = result if isinstance(result, tuple) else (200, {}, json.dumps(result))
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with httpx2.Client(headers={"Accept": "application/sparql-results+json"}) as upstream:
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        seen.url = f"http://127.0.0.1:{server.server_port}/sparql"
        seen.stop = lambda: (server.shutdown(), server.server_close())
        try:
            yield seen
        finally:
            seen.stop()
