"""A web proxy that tunnels to ports on 127.0.0.1, and to nothing else."""
import contextlib
import select
import socket
import socketserver
import threading


class _Tunnel(socketserver.StreamRequestHandler):
    def handle(self):
        method, target, _ = self.rfile.readline().decode().split()
        while self.rfile.readline().strip():
            pass
        host, _, port = target.rpartition(":")
        if method != "CONNECT" or host not in ("127.0.0.1", "localhost"):
            self.wfile.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
            return
        self.server.tunnels.append(target)
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", int(port))) as upstream:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {upstream: self.connection, self.connection: upstream}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)


class Proxy(socketserver.ThreadingTCPServer):
    """Serves at self.url inside a 'with' block. self.tunnels lists the targets."""
    daemon_threads = True

    def __enter__(self):
        self.url, self.tunnels = f"http://127.0.0.1:{self.server_address[1]}", []
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()
        return self

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Tunnel)

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()
