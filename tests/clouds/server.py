"""A threaded HTTP server on loopback, with or without TLS, that can spoil its replies."""
import dataclasses
import http.server
import json
import ssl
import subprocess
import threading
import traceback
import urllib.parse


@dataclasses.dataclass
class Request:
    method: str
    target: str  # as sent, with the query
    headers: object  # looked up ignoring case
    body: bytes

    @property
    def path(self):
        return urllib.parse.urlsplit(self.target).path

    @property
    def query(self):
        return dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.target).query, keep_blank_values=True))

    @property
    def form(self):
        return dict(urllib.parse.parse_qsl(self.body.decode(), keep_blank_values=True))

    @property
    def json(self):
        return json.loads(self.body)


class Response:
    """'body' is bytes, text, or a dict or list to send as JSON."""

    def __init__(self, status=200, body=b"", headers=None):
        self.status, self.headers, self.drop_after = status, dict(headers or {}), None
        if isinstance(body, (dict, list)):
            self.headers.setdefault("Content-Type", "application/json")
            body = json.dumps(body)
        self.body = body.encode() if isinstance(body, str) else body

    def spoiled(self, how):
        """This reply "lost", "garbled", "cut" or "dropped"; as it is for None."""
        if how == "lost":
            return None
        if how == "garbled":
            return Response(200, "<html><body>Welcome to the guest network</body></html>")
        if how == "cut":
            return Response(self.status, self.body[:len(self.body) // 2], self.headers)
        if how == "dropped":
            self.drop_after = len(self.body) // 2
        return self


def make_certificate(folder):
    """A self-signed certificate for 127.0.0.1, which is its own authority. Returns it and its key."""
    certificate, key = folder / "ca.pem", folder / "tls.key"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1",
                    "-nodes", "-days", "2", "-subj", "/CN=test cloud", "-keyout", key, "-out", certificate,
                    "-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost"], check=True, capture_output=True)
    return certificate, key


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        try:
            super().handle()
        except OSError:
            pass  # the client was killed, or did not trust the certificate

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            response = self.server.answer(Request(self.command, self.path, self.headers, body))
        except Exception:
            self.server.crashes.append(traceback.format_exc())
            response = Response(500, "the simulator crashed")
        if response is None:
            # With no byte at all on a reused connection, libcurl would quietly send the request again.
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n")
            self.close_connection = True
            return
        self.send_response(response.status)
        for name, value in {**response.headers, "Content-Length": len(response.body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(response.body[:response.drop_after])
        if response.drop_after is not None:
            self.close_connection = True

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *args):
        pass


class Server(http.server.ThreadingHTTPServer):
    """Serves answer(Request) -> Response or None at self.url; over TLS if given a folder for the key."""
    request_queue_size = 256

    def __init__(self, answer, tls_folder=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.crashes, self.ca_file = answer, [], None
        if tls_folder:
            certificate, key = make_certificate(tls_folder)
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, key)
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
            self.ca_file = str(certificate)
        self.url = f"{'https' if tls_folder else 'http'}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()

    def stop(self):
        """Fails the test if answer() ever raised."""
        self.shutdown()
        self.server_close()
        assert not self.crashes, self.crashes[0]
