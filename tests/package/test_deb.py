"""The .deb's whole life on a clean Debian, with Slurm at its usual paths and as its own user."""
import json
import os
import pathlib

import pytest

from support.cluster import alive
from support.slurm import Command, Slurm
from support.waiting import wait_until

SLURM_CONF = """
ClusterName=lab
SlurmctldHost=head(127.0.0.1)
SlurmUser=slurm
SlurmdUser=slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/%n
SlurmctldPidFile=/var/lib/slurm/slurmctld.pid
SlurmdPidFile=/var/lib/slurm/%n.pid
SlurmctldLogFile=/var/log/slurm/slurmctld.log
MailProg=/bin/true
ProctrackType=proctrack/pgid
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmctldParameters=cloud_reg_addrs,idle_on_node_suspend,power_save_interval=1
ResumeTimeout=90
SuspendTimeout=2
SuspendTime=600
NodeName=c[1-2] State=CLOUD Port=[17001-17002]
PartitionName=cloud Nodes=ALL Default=YES
"""
SCLOUD_CONF = """
clouds = { here = { driver = "command"; program = "/usr/libexec/scloud/scloud-local"; }; };
pools = { demo = { nodes = "c[1-2]"; cloud = "here"; }; };
policy = { poll_interval = 1; };
"""
FOLDERS = ("/var/lib/scloud", "/var/log/scloud")
TIMER = "scloud-reconcile.timer"


class Controller(Slurm):
    """Its commands run inside the root, as SlurmUser unless another is named."""

    def __init__(self, root):
        self.root = root
        super().__init__(pathlib.Path("/tmp"))

    def spawn(self, *argv, env=None, user="slurm"):
        return Command(["/usr/sbin/chroot", self.root, "setpriv", f"--reuid={user}", f"--regid={user}",
                        "--init-groups", "env", "-C", "/tmp", "HOME=/tmp", "PATH=/usr/sbin:/usr/bin", *argv],
                       {"PATH": "/usr/bin"}, "/")

    def as_root(self, *argv, status=0):
        return self.spawn(*argv, user="root").finish(status)

    def install(self, package):
        self.as_root("apt-get", "install", "--yes", "--no-install-recommends", package)

    def start(self):
        """The hooks' lines are the ones that the installed manual gives."""
        page = (self.root / "usr/share/doc/scloud/docs/hooks.md").read_text()
        lines = page[page.index("\nResumeProgram="):].partition("```")[0]
        (self.root / "etc/slurm/slurm.conf").write_text(SLURM_CONF + lines)
        (self.root / "etc/slurm/cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        (self.root / "etc/slurm/scloud.conf").write_text(SCLOUD_CONF)
        self.as_root("install", "-d", "-o", "munge", "-g", "munge", "/run/munge")
        self.spawn("munged", user="munge").finish()
        self.run("slurmctld")
        wait_until(lambda: "is UP" in self.scontrol("ping", status=None))

    def end_jobs(self):
        self.run("touch", self.folder / "end")

    def worker(self):
        """The process id of a worker that runs the installed program, not one that has been replaced."""
        try:
            pid = int((self.root / "var/lib/scloud/worker.pid").read_text().split()[1])
            return os.path.samefile(f"/proc/{pid}/exe", self.root / "usr/bin/scloud") and pid
        except (OSError, IndexError):
            return None

    def instances(self):
        records = json.loads((self.root / "var/lib/scloud/local/instances.json").read_text())["instances"]
        return {(each["node"], each["id"]) for each in records if alive(each["pid"])}


@pytest.fixture
def head(debian):
    yield Controller(debian)
    for log in [*debian.glob("var/log/s[cl]*/*.log*"), *debian.glob("var/lib/scloud/*/*.log")]:
        print(f"--- {log.name}\n{log.read_text(errors='replace')[-8000:]}")


def test_install_run_upgrade_and_purge(head, debian):
    head.install("/first.deb")
    assert head.as_root("stat", "-c", "%U %a", *FOLDERS).stdout == "slurm 750\n" * 2
    units = [TIMER, "scloud-reconcile.service", "scloud.service"]
    assert head.as_root("systemd-analyze", "verify", "--man=no", *units).output == ""
    assert head.as_root("systemctl", "is-enabled", *units).stdout.split() == ["enabled", "static", "disabled"]

    head.start()
    assert head.srun("-w", "c1", "id", "-un").stdout == "slurm\n"
    job = head.sbatch_endless("-w", "c1")
    head.wait_job(job, "RUNNING")
    before, worker = head.instances(), wait_until(head.worker)
    assert [node for node, _ in before] == ["c1"]
    assert os.stat(f"/proc/{worker}").st_uid == int(head.run("id", "-u").stdout) != 0

    head.as_root("systemctl", "disable", TIMER)
    head.install("/second.deb")
    wait_until(head.worker, "the worker to hand over to the new program, with no call to wake it")
    assert head.as_root("systemctl", "is-enabled", TIMER, status=1).stdout == "disabled\n"

    log = debian / "var/log/scloud/scloud.log"
    head.as_root("logrotate", "--force", "/etc/logrotate.d/scloud")
    assert head.srun("-w", "c2", "printenv", "SLURMD_NODENAME").stdout == "c2\n"
    assert "c2" in log.read_text() and "c1" in log.with_suffix(".log.1").read_text()

    head.as_root("scloud", "reconcile")
    assert head.as_root("find", *FOLDERS, "!", "-user", "slurm").stdout == ""
    assert before < head.instances() and len(head.instances()) == 2
    head.end_jobs()
    assert head.wait_job(job, "COMPLETED").restarts == 0

    head.wait_nodes("c[1-2]", "idle", "!completing")
    head.as_root("scloud-suspend", "c[1-2]")
    assert head.instances() == set()
    head.as_root("systemctl", "enable", TIMER)
    head.as_root("apt-get", "purge", "--yes", "scloud")
    left = head.as_root("find", "/usr", "/etc", "-name", "*scloud*").stdout
    assert left == "/etc/slurm/scloud.conf\n"
    assert (debian / "var/lib/scloud/ledger.db").exists() and log.exists()
