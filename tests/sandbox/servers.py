"""A web server of the test's own, which records what it is asked."""

import select
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PUBLIC, PRIVATE = "11.0.0.1", "10.0.0.1"  # see `hosts`


class Server(ThreadingHTTPServer):
    """It answers with one of `files`, by path, or else with "hello". It is also a proxy, for CONNECT."""

    def __init__(self, address="127.0.0.1", tls=None):
        super().__init__((address, 0), _Handler)
        self.port = self.server_port
        self.files = {}
        self.requests = []  # of (path, headers, body)
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls["tls_cert"], tls["tls_key"])
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.requests.append(
            (self.path, self.headers, self.rfile.read(int(self.headers.get("Content-Length", 0))))
        )
        body = self.server.files.get(self.path, b"hello")
        self.send_response(200)
        self.send_header("Content-Type", "text/html" if self.path.endswith("/") else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def do_CONNECT(self):
        self.server.requests.append((self.path, self.headers, b""))
        self.close_connection = True
        with socket.create_connection((PUBLIC, int(self.path.rpartition(":")[2]))) as target:
            self.send_response(200)
            self.end_headers()
            other = {target: self.connection, self.connection: target}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)

    def log_message(self, *_):
        pass
