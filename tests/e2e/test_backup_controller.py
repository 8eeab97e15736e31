"""A real backup controller takes over, and the primary comes back."""
import pytest

from support.backup import Backup
from support.waiting import wait_until


@pytest.fixture
def backup(cluster):
    made = Backup(cluster)
    yield made
    made.stop()


def ids(cluster, hostlist):
    return {node: instance.id for node, instance in cluster.wait_instances(hostlist).items()}


def test_takeover_and_failback_lose_nothing(cluster, backup):
    cloud = cluster.start("ec2", slurm=backup.settings)
    backup.start()
    busy = cluster.busy_node("c1")
    cluster.power_up("c[2-3]")
    made_by_head = ids(cluster, "c[1-3]")
    assert cluster.worker_pids() and not list(backup.state_dir.iterdir())

    # The backup knows only what the primary has saved, and a clean stop saves everything.
    cluster.stop_controller()
    wait_until(backup.worker_alive, "SlurmctldPrimaryOnProg to start a worker on the backup")
    wait_until(lambda: not cluster.worker_pids(), "the old worker to stand down")
    backup.scloud("reconcile")
    backup.scloud("reconcile")
    assert ids(cluster, "c[1-3]") == made_by_head

    # With no ledger, it removes what the other host made, and launches.
    cluster.set_state("c2", "power_down")
    cluster.power_up("c4")
    both = ids(cluster, "c1,c[3-4]")
    assert not cluster.worker_pids()
    busy.assert_unharmed()

    cluster.start_controller()
    wait_until(cluster.worker_pids, "a worker on the primary")
    wait_until(lambda: not backup.worker_alive(), "the backup's worker to stand down")
    # The primary's ledger is now stale: it still has c2's instance, and has never seen c4's.
    cluster.passes()
    assert ids(cluster, "c1,c[3-4]") == both
    # The standby's timer goes on firing.
    said = cluster.log(event="standby")
    assert "in charge" in backup.scloud("reconcile", status=1).stderr
    wait_until(lambda: not backup.worker_alive())
    assert said and cluster.log(event="standby") == said

    cluster.wait_node("c2", "powered_down")
    cluster.power_up("c2")
    cluster.power_down("c[3-4]")
    assert ids(cluster, "c[1-2]")["c2"] != made_by_head["c2"]
    busy.finish()
    assert [each.node for each in cluster.guests.boots if each.node != "c3"] == ["c1", "c2", "c4", "c2"]
    assert len(cloud.instances()) == 2 and cluster.nodes_ever_down() == 0
