"""Kubeconfigs, credential plugins and proxies for the tests of logging in. All is on loopback."""

import base64
import json
import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

VERSION = "client.authentication.k8s.io/v1"


def kubeconfig(cluster, user=None, name="own", **context):
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user or {}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, **context}}],
        "current-context": name,
    }


def written(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content, indent="\t"))
    return str(path)


def credential(**status):
    return json.dumps({"apiVersion": VERSION, "kind": "ExecCredential", "status": status})


def plugin(script, *arguments, **more):
    """A user whose plugin is a shell script. Its arguments begin at $0."""
    command = {"command": "sh", "args": ["-c", script, *map(str, arguments)]}
    return {"exec": {"apiVersion": VERSION, "interactiveMode": "Never", **command, **more}}


@contextmanager
def proxy_to(port):
    """Speaks SOCKS5 and HTTP CONNECT, wants me:s3cret, and leads to `port` whichever host it is asked for."""

    class Handler(socketserver.StreamRequestHandler):
        rbufsize = 0

        def handle(self):
            with suppress(OSError):
                if self.socks() if self.rfile.read(1) == b"\x05" else self.connect():
                    self.relay()

        def counted(self):
            return self.rfile.read(self.rfile.read(1)[0])

        def socks(self):
            self.counted()
            self.wfile.write(b"\x05\x02")
            _, *login = self.rfile.read(1), self.counted(), self.counted()
            if login != [b"me", b"s3cret"]:
                self.wfile.write(b"\x01\x01")
                return False
            self.wfile.write(b"\x01\x00")
            _ = self.counted() if self.rfile.read(4)[3] == 3 else self.rfile.read(4), self.rfile.read(2)
            return self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))

        def connect(self):
            admitted = base64.b64encode(b"me:s3cret") in b"".join(iter(self.rfile.readline, b"\r\n"))
            self.wfile.write(b"HTTP/1.1 %s\r\n\r\n" % (b"200 OK" if admitted else b"403 Forbidden"))
            return admitted

        def relay(self):
            server.tunnels += 1
            with socket.create_connection(("127.0.0.1", port)) as far:
                other = {far: self.request, self.request: far}
                while data := (end := select.select(list(other), [], [])[0][0]).recv(2**16):
                    other[end].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads, server.tunnels = True, 0
        server.address = f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
