"""Trouble with the controller's own files is reported, and costs no instance."""
import contextlib

import pytest

from support import BUILD
from support.cluster import HOOKS
from support.waiting import stays, wait_until


@pytest.fixture
def small_disk(cluster):
    """The state folder, as a file system of its own in this test's mount namespace."""
    cluster.run("mount", "-n", "-t", "tmpfs", "-o", "size=8m,mode=755", "none", cluster.state_dir)
    yield cluster.state_dir
    cluster.run("umount", "-n", "--lazy", cluster.state_dir)


def make_unreadable(path):
    # Root reads a file whatever its mode.
    path.unlink()
    path.symlink_to(path)


@pytest.mark.parametrize("spoil", [make_unreadable, lambda path: path.write_text("pools = {\n"),
                                   lambda path: path.chmod(0o666)], ids=["unreadable", "cut", "unsafe"])
def test_without_a_configuration_a_new_node_fails_naming_the_file(cluster, spoil):
    cloud = cluster.start("ec2")
    busy = cluster.busy_node("c1")
    cluster.kill_worker()
    spoil(cluster.scloud_conf)

    srun = cluster.spawn("srun", "-w", "c2", "true")
    cluster.as_slurm("resume", "c1,c3")
    assert "scloud:config" in srun.finish(status=1).stderr
    assert str(cluster.scloud_conf) in cluster.wait_node("c2", "down", reason="scloud:config").reason
    busy.assert_unharmed()
    assert cluster.node("c3").matches("idle", "powered_down") and len(cloud.machines) == 1

    cluster.write_config()
    cluster.passes(1)
    cluster.wait_node("c2", "idle", "powered_down")
    busy.finish()


@pytest.mark.parametrize("path", ["/dev/full", "log"], ids=["full", "folder"])
def test_a_launch_needs_no_log(cluster, path):
    cluster.config["log_file"] = path
    cluster.start("ec2")
    cluster.srun("-w", "c1", "true")
    cluster.power_down("c1")
    cluster.wait_instances("")


def test_a_live_worker_takes_a_changed_configuration_and_outlasts_a_broken_one(cluster):
    cloud = cluster.start("ec2", pool={"types": "c5.large"})
    busy = cluster.busy_node("c1")
    worker = cluster.worker_pids()

    cluster.config["pools"]["main"]["types"] = "m5.large"
    cluster.write_config()
    cluster.srun("-w", "c2", "true")
    assert cloud.running("c2")[0].type == "m5.large"

    cluster.scloud_conf.write_text("pools = { main = { nodez = 1; }; };\n")
    cluster.srun("-w", "c3", "true")
    assert cloud.running("c3")[0].type == "m5.large"
    wait_until(lambda: cluster.logged("scloud.conf:1: "))
    stays(lambda: cluster.node("c3").matches("up"), 8)  # the hook has given up waiting for a worker by now
    assert len(cluster.logged("scloud.conf:1: ")) <= 2  # the worker, and the hook
    cluster.power_down("c3")
    cluster.wait_instances("c[1-2]")
    assert cluster.worker_pids() == worker
    busy.finish()


def test_the_last_good_configuration_outlasts_a_crash_an_upgrade_and_a_slow_cloud(cluster):
    cluster.run("cp", "-R", *(BUILD / name for name in ("bin", "sbin")), ".")
    hooks = {key: cluster.hook(cluster.folder / "sbin" / name) for key, name in HOOKS.items()}
    cloud = cluster.start("ec2", policy={"poll_interval": 600}, slurm=hooks)
    cluster.power_up("c1")
    cluster.scloud_conf.write_text("pools = {\n")
    wait_until(lambda: cluster.logged("last good configuration"))
    cluster.kill_worker(keeper_too=False)
    wait_until(lambda: len(cluster.logged("last good configuration")) == 2)
    (cluster.folder / "bin" / "scloud").touch()

    cloud.hold("create", carried_out=False)
    srun = cluster.spawn("srun", "-w", "c2", "true")
    wait_until(lambda: cloud.held("create"))
    stays(lambda: cluster.node("c2").matches("powering_up", "!down"), 6)  # longer than the hook waits
    cloud.release()
    srun.finish()


def test_a_cloud_taken_out_of_the_configuration_is_watched_until_it_is_empty(cluster):
    cluster.add_pool("old", "a[1-2]", "ec2")
    cluster.add_pool("main", "c[1-2]", "command")
    cluster.start()
    busy = cluster.busy_node("a1")
    cluster.kill_worker()
    del cluster.config["pools"]["old"], cluster.config["clouds"]["ec2"]
    cluster.write_config()
    cluster.passes()
    stays(cluster.instances, 3)
    busy.finish()
    cluster.power_down("a1")
    cluster.wait_instances("")


def test_a_read_only_state_folder_fails_a_new_node_naming_it(small_disk, cluster):
    cloud = cluster.start("ec2")
    busy = cluster.busy_node("c1")
    cluster.kill_worker()
    cluster.run("mount", "-n", "-o", "remount,ro", small_disk)

    assert "scloud:config" in cluster.srun("-w", "c2", "true", status=1).stderr
    assert str(small_disk) in cluster.wait_node("c2", "down", reason="scloud:config").reason
    assert str(small_disk) in cluster.scloud("reconcile", status=None).stderr
    assert len(cloud.machines) == 1

    cluster.run("mount", "-n", "-o", "remount,rw", small_disk)
    cluster.passes(1)
    cluster.wait_node("c2", "idle", "powered_down")
    busy.finish()


def test_a_full_disk_is_reported_and_costs_no_instance(small_disk, cluster):
    cloud = cluster.start("ec2")
    cluster.power_up("c3")
    busy = cluster.busy_node("c1")
    with contextlib.suppress(OSError), open(small_disk / "ballast", "wb", buffering=0) as ballast:
        while True:
            ballast.write(bytes(4096))

    # The job gets its node, or hears why not.
    srun = cluster.srun("-w", "c2", "true", status=None)
    assert srun.returncode == 0 or "scloud:" in srun.stderr
    wait_until(lambda: cluster.logged("disk is full|No space left"))
    cluster.power_down("c3")
    wait_until(lambda: not cloud.running("c3"))
    busy.assert_unharmed()

    (small_disk / "ballast").unlink()
    cluster.passes(1)
    cluster.wait_node("c2", "idle", "!powering_down")
    cluster.srun("-w", "c2", "true")
    cluster.wait_instances("c[1-2]")
    busy.finish()


@pytest.mark.parametrize("fate", ["corrupt", "deleted", "deleted_under_the_worker"])
def test_a_lost_ledger_costs_no_instance_and_no_node(cluster, fate):
    cloud = cluster.add_pool("main", "c[1-3]", "ec2")
    sold_out = cluster.add_pool("gpu", "g[1-2]", "command")
    cluster.start(policy={"quiet_period": 10})
    cluster.power_up("c2")
    busy = cluster.busy_node("c1")
    sold_out.sell_out()
    cluster.power_up("g1", wait=False)
    cluster.wait_nodes("g[1-2]", "down", "powered_down", reason="scloud:capacity")

    if fate != "deleted_under_the_worker":
        cluster.kill_worker()
    for path in cluster.state_dir.glob("ledger.db*"):
        path.unlink()
    if fate == "corrupt":
        (cluster.state_dir / "ledger.db").write_bytes(b"SQLite format 3\0" + bytes(range(256)) * 64)
    cluster.srun("-w", "c3", "true")
    cluster.passes()
    assert fate != "corrupt" or cluster.logged("ledger.db")
    assert cloud.calls("delete") == [] and len(cloud.machines) == 3

    cluster.wait_nodes("g[1-2]", "idle")
    cluster.power_down("c2")
    cluster.wait_instances("c1,c3")
    busy.finish()
