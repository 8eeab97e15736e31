"""Real Slurm on real Nova. test_clouds.py has what OpenStack shares with the other clouds."""
import pytest

from support.waiting import wait_until

pytestmark = pytest.mark.openstack
LONG_QUIET = {"quiet_period": 600, "max_quiet_period": 600}


def wait_nothing_left(cloud):
    wait_until(lambda: not (cloud.instances() or cloud.volumes() or cloud.leftovers()))


def test_an_srun_passes_over_ec2_and_a_flavor_that_fits_no_host(cluster):
    aws, campus = cluster.add_cloud("ec2"), cluster.add_cloud("openstack")
    cluster.add_pool("main", "c[1-2]", aws, fallback=[cluster.recipe(campus, types=["nohost", "small"])])
    cluster.start(policy={"orphan_grace": 600, **LONG_QUIET})
    aws.sell_out()
    assert sorted(cluster.srun("-N2", "printenv", "SLURMD_NODENAME").stdout.split()) == ["c1", "c2"]
    assert cluster.log(code="InsufficientInstanceCapacity") and cluster.log(code="NoValidHost")
    # The servers in ERROR have gone.
    assert [each.type for each in cluster.wait_instances("c[1-2]").values()] == ["small"] * 2
    cluster.power_down("c[1-2]", wait=False)
    wait_nothing_left(campus)
    assert cluster.nodes_ever_down() == 0


def test_a_full_subnet_is_a_shortage(cluster):
    cloud = cluster.start("openstack", pool={"types": "small", "subnets": "tiny"}, policy=LONG_QUIET)
    cloud.lab.make(cloud.token, "network", "/ports", "port", network_id=cloud.network_id("tiny"))
    assert "scloud:capacity NoMoreFixedIps: " in cluster.srun("-w", "c1", "true", status=1).stderr
    cluster.wait_instances("")


def test_the_losers_of_a_race_for_quota_are_told_so_and_removed(cluster):
    def verdicts():
        nodes = cluster.nodes().values()
        return all(node.matches("up") or node.matches("down") for node in nodes) and nodes

    cloud = cluster.start("openstack", pool={"types": "small"}, policy=LONG_QUIET)
    cloud.set_quota(2)
    # Released together, all pass Nova's first look at the quota, and fail only at its second.
    cloud.hold("create", carried_out=False)
    cluster.power_up("c[1-4]", wait=False)
    wait_until(lambda: cloud.held("create") == 4)
    cloud.release()
    nodes = wait_until(verdicts)
    losers = [node for node in nodes if node.matches("down")]
    assert len(losers) >= 2
    assert all(node.reason.startswith("scloud:quota QuotaExceeded: ") for node in losers)
    cluster.wait_instances(",".join(node.name for node in nodes if node.matches("up")))


def test_five_boots_from_a_volume_leave_no_volume_or_port(cluster):
    cloud = cluster.start("openstack", nodes="c[1-5]", pool={"types": "small", "boot_volume_gb": 1},
                          policy={"orphan_grace": 600, **LONG_QUIET})
    for node in ("c1", "c2", "c3", "c4", "c5"):
        if node == "c3":
            cloud.break_hosts()
            assert "MaxRetriesExceeded" in cluster.srun("-w", node, "true", status=1).stderr
            cloud.restore()
            cluster.scloud("release")
            cluster.wait_node("c4", "idle", "powered_down")
        else:
            cluster.srun("-w", node, "true")
            assert len(cloud.volumes()) == 1
            cluster.power_down(node, wait=False)
        wait_nothing_left(cloud)
    assert len(cloud.volumes(deleted_too=True)) == 5


def test_like_names_are_never_confused_across_pages_of_two(cluster):
    cloud = cluster.start("openstack", nodes="node-[1-10]")
    cloud.set_page_size(2)
    cluster.power_up("node-1,node-10")
    ours = cluster.wait_instances("node-1,node-10")
    cluster.guests.silent.add(None)
    theirs = cloud.make_server("node-1", tags=["scloud-cluster=lab2"], metadata={
        "scloud-cluster": "lab2", "scloud-controller": "head", "scloud-pool": "main",
        "scloud-nodes": "node-1"})

    # With no memory, the next worker has only the pages to go by.
    cluster.kill_worker()
    for path in cluster.state_dir.glob("ledger.db*"):
        path.unlink()
    cluster.passes(1)
    cluster.power_down("node-1")
    wait_until(lambda: sorted(each.id for each in cloud.instances()) == sorted([ours["node-10"].id, theirs]))
    cluster.srun("-w", "node-10", "true")
    cluster.power_down("node-10")
    wait_until(lambda: [each.id for each in cloud.instances()] == [theirs])
    assert {call.detail[-36:] for call in cloud.calls("delete")} == {each.id for each in ours.values()}
