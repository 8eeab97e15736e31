"""Mounts of a command's own, for what reads and writes fixed paths such as /etc."""
import os
import subprocess

import pytest


def unavailable(message):
    """Skip the test, except in CI, which must run everything."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(message)


def with_mounts(mounts, *argv):
    """A command line that runs 'argv' as root, seeing each value of 'mounts' at the path that is its key."""
    unshare = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"]).returncode:
        unavailable("needs a mount namespace")
    script = 'while [ "$1" != -- ]; do mount -nB "$2" "$1" || exit; shift 2; done; shift; exec "$@"'
    paths = [path for pair in mounts.items() for path in pair]
    return [*unshare, "sh", "-c", script, "sh", *paths, "--", *argv]
