"""The real OpenStack services of tests/testbed/openstack-up.sh, started once for a whole pytest run.

To skip the wait while working on tests, start them yourself and name their folder in $SCLOUD_OPENSTACK_LAB.
"""
import atexit
import concurrent.futures
import contextlib
import ctypes
import functools
import http.client
import json
import os
import pathlib
import re
import shutil
import socket
import sqlite3
import subprocess
import tempfile

import pytest

from clouds.server import Response
from support import ROOT

SCRIPT = ROOT / "tests" / "testbed" / "openstack-up.sh"
PORTS = {"identity": 5000, "compute": 8774, "image": 9292, "network": 9696, "volume": 8776}
PREFIXES = {"identity": "/v3", "compute": "/v2.1", "image": "/v2", "network": "/v2.0", "volume": "/v3"}


class Lab:
    def __init__(self, folder):
        self.folder = folder
        # The services have a network namespace of their own. One thread joins it, and makes every socket.
        self._inside = concurrent.futures.ThreadPoolExecutor(1)
        self._inside.submit(self._join_namespace).result()
        password = re.search(r'OS_PASSWORD="(.*)"', (folder / "openrc-admin").read_text())[1]
        self.admin = self.log_in("admin", password)

    def _join_namespace(self):
        pid = (self.folder / "run" / "netns.pid").read_text().split()[0]
        with open(f"/proc/{pid}/ns/net") as namespace:
            if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0):
                raise OSError(ctypes.get_errno(), "cannot join the test cloud's network namespace")

    def send(self, service, method, target, headers, body):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", PORTS[service])) as connection:
            connection.sock = self._inside.submit(socket.socket).result()
            connection.sock.settimeout(180)
            connection.sock.connect(("127.0.0.1", PORTS[service]))
            connection.request(method, target, body or None, headers)
            reply = connection.getresponse()
            passed = {name: value for name, value in reply.getheaders()
                      if name.lower() not in ("content-length", "transfer-encoding", "connection")}
            return Response(reply.status, reply.read(), passed)

    def _checked(self, token, service, method, path, body):
        headers = {"Content-Type": "application/json", **({"X-Auth-Token": token} if token else {})}
        if service == "compute":
            headers["OpenStack-API-Version"] = "compute 2.90"
        reply = self.send(service, method, PREFIXES[service] + path, headers, body and json.dumps(body))
        assert reply.status < 300 or (method, reply.status) == ("DELETE", 404), (path, reply.body)
        return reply

    def call(self, token, service, method, path, body=None):
        return json.loads(self._checked(token, service, method, path, body).body or "null")

    def make(self, token, service, path, kind, /, **fields):
        return self.call(token, service, "POST", path, {kind: fields})[kind]

    def log_in(self, name, password):
        """A token for the user and the project that have this name."""
        named = {"name": name, "domain": {"id": "default"}}
        auth = {"identity": {"methods": ["password"], "password": {"user": {**named, "password": password}}},
                "scope": {"project": named}}
        reply = self._checked(None, "identity", "POST", "/auth/tokens", {"auth": auth})
        return reply.headers["X-Subject-Token"]

    def rows(self, database, query, *values):
        """The services' own records: the truth, and no load on them however often it is asked for."""
        uri = f"file:{self.folder}/db/{database}.db?mode=ro"
        with contextlib.closing(sqlite3.connect(uri, uri=True, timeout=60)) as db:
            return db.execute(query, values).fetchall()


def _stop(folder):
    subprocess.run([SCRIPT, "stop", folder], check=True)
    shutil.rmtree(folder)


@functools.cache
def _start():
    """A Lab, or the reason why it did not start, so that it is tried only once."""
    if given := os.environ.get("SCLOUD_OPENSTACK_LAB"):
        return Lab(pathlib.Path(given))
    folder = pathlib.Path(tempfile.mkdtemp(prefix="openstack-"))
    atexit.register(_stop, folder)
    started = subprocess.run([SCRIPT, "start", folder], capture_output=True, text=True)
    return started.stderr if started.returncode else Lab(folder)


def shared_lab():
    if not os.path.isdir("/usr/lib/python3/dist-packages/nova"):
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("needs the OpenStack packages, which scripts/test --all installs")
    if isinstance(lab := _start(), str):
        pytest.fail(lab)
    return lab
