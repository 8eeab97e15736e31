"""What is particular to scloud-local: its processes and its folder."""
import json
import os
import subprocess

import pytest

from clouds.local import PROGRAM
from support.probe import DriverError, launch
from support.waiting import wait_until


@pytest.fixture
def cloud(make_cloud):
    return make_cloud("local")


def set_slurmd(cloud, body):
    cloud.slurmd.write_text(f"#!/bin/sh\n{body}\n")


def test_slurmd_gets_its_node_and_configuration(cloud, make_probe):
    set_slurmd(cloud, 'echo "$* $SLURM_CONF"; exit 1')
    probe = make_probe(cloud, env={"SLURM_CONF": "/site/slurm.conf"})
    [instance] = probe.create(["n1"])
    wait_until(lambda: probe.list()[0].state == "stopped")
    assert probe.console(instance.id) == "-D -b -N n1 /site/slurm.conf\n"


def test_deleting_ends_the_jobs_too(cloud, probe):
    set_slurmd(cloud, "(setsid sh -c 'trap \"\" TERM; echo $$; exec sleep 900' &); exec sleep 900")
    [instance] = probe.create(["n1"])
    step = int(wait_until(lambda: probe.console(instance.id)))
    assert os.path.exists(f"/proc/{step}")
    probe.destroy([instance.id])
    assert not os.path.exists(f"/proc/{step}")


def test_a_reused_process_id_is_never_signalled(cloud, probe):
    [instance] = probe.create(["n1"])
    probe.stop([instance.id])
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        [record] = cloud.records()
        record.update(pid=bystander.pid, start_time=record["start_time"].partition("/")[0] + "/1")
        (cloud.state / "instances.json").write_text(json.dumps({"instances": [record]}))
        assert probe.list()[0].state == "stopped"
        probe.destroy([instance.id])
    assert bystander.returncode == 0


def test_a_late_repeat_does_not_bring_back_what_was_deleted(cloud, probe):
    request = launch(["n1"])
    [instance] = probe.create(request)
    probe.destroy([instance.id])
    assert [(each.id, each.state) for each in probe.create(request)] == [(instance.id, "terminated")]


@pytest.mark.parametrize("text", [b"1", b"1\n", b"\xef\xbb\xbf 1 \r\n"])
def test_capacity_is_read_as_people_save_it(cloud, probe, text):
    (cloud.state / "capacity").write_bytes(text)
    assert [each.node for each in probe.create(["n1", "n2"])] == ["n1"]
    with pytest.raises(DriverError, match="capacity LocalCapacity: no room for 1 more"):
        probe.create(["n2"])


@pytest.mark.parametrize("text", ["", "-1", "two", "1.5", "1 2"])
def test_a_wrong_capacity_names_its_file(cloud, probe, text):
    (cloud.state / "capacity").write_text(text)
    with pytest.raises(DriverError, match="config .*/capacity must hold one whole number"):
        probe.create(["n1"])


def test_a_damaged_record_is_not_an_empty_cloud(cloud, probe):
    (cloud.state / "instances.json").write_text('{"instances": [')
    with pytest.raises(DriverError, match="instances.json is damaged"):
        probe.list()
    (cloud.state / "instances.json").unlink()


def test_a_missing_slurmd_makes_nothing(cloud, make_probe):
    with pytest.raises(DriverError, match="config NoSlurmd: cannot run /no/slurmd"):
        make_probe(cloud, pool_keys={"image": "/no/slurmd"}).create(["n1"])
    assert (cloud.instances(), cloud.leftovers()) == ([], [])


@pytest.mark.parametrize("text", ["", "[]", '{"version": 2, "operation": "list"}', '{"version": 1}'])
def test_a_wrong_request_is_refused(text):
    result = subprocess.run([PROGRAM, "list"], input=text, capture_output=True, text=True)
    assert (result.returncode, json.loads(result.stdout)["error"]["class"]) == (1, "config")
