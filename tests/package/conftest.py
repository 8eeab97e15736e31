"""These tests run only under scripts/test-package, which prepares the folder in $SCLOUD_PACKAGE_TEST:

    any prefix/   cmake --install --prefix
    staged/       the same with DESTDIR, for /opt/scloud
    scloud.rpm
    root/         a clean Debian with Slurm, and two releases of the package as /first.deb and /second.deb
"""
import os
import pathlib
import subprocess

import pytest

collect_ignore_glob = [] if "SCLOUD_PACKAGE_TEST" in os.environ else ["test_*.py"]


@pytest.fixture
def work():
    return pathlib.Path(os.environ["SCLOUD_PACKAGE_TEST"])


@pytest.fixture
def debian(work, tmp_path):
    """A copy of the clean Debian. Its mounts end with the namespace of isolate.sh."""
    root = work / tmp_path.name
    subprocess.run(["cp", "-a", work / "root", root], check=True)
    for folder in ("dev", "proc"):
        subprocess.run(["mount", "-n", "--rbind", f"/{folder}", root / folder], check=True)
    (root / "etc/hosts").write_text(pathlib.Path("/etc/hosts").read_text())
    return root
