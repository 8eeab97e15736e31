"""What the driver tests and the end-to-end tests share."""
import os
import pathlib

import pytest

pytest.register_assert_rewrite("support.cluster", "support.slurm")

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = pathlib.Path(os.environ.get("SCLOUD_BUILD", ROOT / "build")).resolve()
SAMPLES = ROOT.parent / "shared" / "samples"  # may be absent
