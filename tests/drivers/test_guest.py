"""The node's side: user data as cloud-init reads it, the boothook, and the scripts in guest/."""
import base64
import email.mime.multipart
import email.mime.text
import gzip
import json
import pathlib
import subprocess
import sys
import tempfile

import pytest

from clouds.server import Response, Server
from support import BUILD, ROOT
from support.mounts import unavailable, with_mounts
from support.waiting import wait_until

SCRIPT = "#!/bin/sh\necho hello\n"
ACCENTED = "#!/bin/sh\necho 'café ☕'\n"
CLOUD_CONFIG = "#cloud-config\npackages: [munge]\n"
SHELL, CONFIG = "text/x-shellscript", "text/cloud-config"


@pytest.fixture(scope="session")
def split(tmp_path_factory):
    """User data as [(type, text)], by Debian's cloud-init. Installing it would change the host's boot."""
    unpacked = BUILD / "cloud-init"
    if not unpacked.exists():
        unavailable("needs Debian's cloud-init package, which scripts/test unpacks")
    sys.path.append(str(unpacked / "usr/lib/python3/dist-packages"))
    from cloudinit import helpers, user_data, util

    def parts(blob):
        paths = helpers.Paths({"cloud_dir": str(tmp_path_factory.mktemp("cloud"))})
        message = user_data.UserDataProcessor(paths).process(blob.encode("ascii"))
        return [(part.get_content_type(), util.decode_binary(util.fully_decoded_payload(part)))
                for part in message.walk() if not part.is_multipart()]
    return parts


@pytest.fixture
def user_data_for(make_cloud, make_probe, tmp_path):
    def make(nodes, site=None, **fields):
        cloud = make_cloud("ec2")
        (tmp_path / "site").write_bytes(site or b"")
        make_probe(cloud, pool_keys={"user_data": site and "site"}).create(nodes, **fields)
        return cloud.instances()[0].data["user_data"]
    return make


class Guest:
    """Runs scripts with folders of its own as /etc, /run and /var/lib, and stand-ins for system commands."""

    def __init__(self, folder):
        self.folder, self.pages, self.requests = folder, {}, []
        for name in ("etc/scloud", "etc/munge", "run/cloud-init", "lib", "bin"):
            (folder / name).mkdir(parents=True)
        self.node_env = folder / "etc/scloud/node.env"
        self.metadata = Server(self._answer)
        self.command("sleep", "exec /bin/sleep 0.02", logged=False)

    def _answer(self, request):
        """self.pages maps a path to (the header that it demands, its body)."""
        self.requests.append(request.path)
        if (request.method, request.path) == ("PUT", "/latest/api/token"):
            lifetime = request.headers["X-aws-ec2-metadata-token-ttl-seconds"]
            return Response(200, "session") if lifetime else Response(400)
        if request.path not in self.pages:
            return Response(404, "not found")
        (name, value), body = self.pages[request.path]
        return Response(200, body) if request.headers[name] == value else Response(401)

    def command(self, name, body="", logged=True):
        log = f'(IFS="|"; printf "%s\\n" "{name}|$*") >>{self.folder}/log\n' if logged else ""
        (self.folder / "bin" / name).write_text(f"#!/bin/sh\n{log}{body}\n")
        (self.folder / "bin" / name).chmod(0o755)

    def log(self):
        path = self.folder / "log"
        return path.read_text().splitlines() if path.exists() else []

    def start(self, *argv):
        return subprocess.Popen(
            with_mounts({"/etc": "etc", "/run": "run", "/var/lib": "lib"}, *argv), cwd=self.folder,
            env={"PATH": f"{self.folder}/bin:/usr/bin:/bin",
                 "AWS_EC2_METADATA_SERVICE_ENDPOINT": self.metadata.url},
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def run(self, *argv):
        with self.start(*argv) as process:
            try:
                output = process.communicate(timeout=120)[0]
            finally:
                process.kill()
        return process.returncode, output

    def run_text(self, script):
        (self.folder / "script").write_text(script)
        (self.folder / "script").chmod(0o700)
        return self.run("./script")


EC2_HEADER = ("X-aws-ec2-metadata-token", "session")


@pytest.fixture
def guest():
    # Not under $TMPDIR, which may be in the /run that the guest replaces.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        made = Guest(pathlib.Path(folder))
        yield made
        made.metadata.stop()


def multipart(*parts):
    message = email.mime.multipart.MIMEMultipart()
    for text, subtype in parts:
        message.attach(email.mime.text.MIMEText(text, subtype))
    return message.as_bytes()


def written_by_hand(text):
    return ('MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="//"\n\n--//\n'
            f'Content-Type: {CONFIG}\n\n{CLOUD_CONFIG}\n--//\n'
            f'Content-Type: {SHELL}; charset=utf-8\nContent-Transfer-Encoding: 8bit\n\n'
            f'{text}\n--//--\n').encode()


SITE_FORMS = {
    "none": (None, []),
    "script": (SCRIPT.encode(), [(SHELL, SCRIPT)]),
    "no-last-newline": (SCRIPT.strip().encode(), [(SHELL, SCRIPT.strip())]),
    "cloud-config": (CLOUD_CONFIG.encode(), [(CONFIG, CLOUD_CONFIG)]),
    "accents": (ACCENTED.encode(), [(SHELL, ACCENTED)]),
    "saved-on-windows": (ACCENTED.replace("\n", "\r\n").encode("utf-8-sig"), [(SHELL, ACCENTED)]),
    "mentions-mime": (b"#!/bin/sh\n# MIME-Version: 1\n", [(SHELL, "#!/bin/sh\n# MIME-Version: 1\n")]),
    "gzip": (gzip.compress(SCRIPT.encode()), [(SHELL, SCRIPT)]),
    "mime": (multipart((CLOUD_CONFIG, "cloud-config"), (ACCENTED, "x-shellscript")),
             [(CONFIG, CLOUD_CONFIG), (SHELL, ACCENTED)]),
    "mime-8bit": (written_by_hand(ACCENTED), [(CONFIG, CLOUD_CONFIG), (SHELL, ACCENTED)]),
}


@pytest.mark.parametrize("form", SITE_FORMS)
def test_cloud_init_finds_the_boothook_and_then_the_sites_parts(split, user_data_for, form):
    site, expected = SITE_FORMS[form]
    (first_type, _), *rest = split(user_data_for(["n1", "n2"], site))
    assert (first_type, rest) == ("text/cloud-boothook", expected)


def boot_as(guest, split, user_data, index):
    """Run the boothook as cloud-init does. Returns node.env as a shell reads it, or None."""
    guest.pages["/latest/meta-data/ami-launch-index"] = (EC2_HEADER, str(index))
    status, output = guest.run_text(split(user_data)[0][1].removeprefix("#cloud-boothook").lstrip())
    assert (status == 0) == guest.node_env.exists(), output
    show = '. "$0" && printf "%s|%s" "$SCLOUD_NODE" "$SCLOUD_CONTROLLER"'
    return None if status else subprocess.check_output(["sh", "-c", show, guest.node_env]).decode()


def test_the_boothook_picks_each_name_by_launch_index(guest, split, user_data_for):
    nodes = ["c08", "c09", "c10", "c9", "c10x", "c99", "c100", "login", "c101", "007", "r1n1", "r1n3",
             "x12345678901234567890", "END"]
    user_data = user_data_for(nodes, controller_address="a:6817,b:6817")
    assert [boot_as(guest, split, user_data, index) for index in range(len(nodes))] == [
        f"{node}|a:6817,b:6817" for node in nodes]
    assert guest.node_env.read_text() == "SCLOUD_NODE=END\nSCLOUD_CONTROLLER=a:6817,b:6817\n"


@pytest.mark.parametrize("others", [[], ["n1"]])
def test_names_stay_data(guest, split, user_data_for, others):
    name, controller = "a'b\"c $(echo x) `echo y`;\\n%s\nEND\né1", "[::1]:6817"
    user_data = user_data_for([*others, name], controller_address=controller)
    assert boot_as(guest, split, user_data, len(others)) == f"{name}|{controller}"


@pytest.mark.parametrize("index", [2, "", "01", "-1", "<html>"])
def test_without_a_good_index_even_an_old_name_goes(guest, split, user_data_for, index):
    guest.node_env.write_text("SCLOUD_NODE=from-the-image\n")
    assert boot_as(guest, split, user_data_for(["n1", "n2"]), index) is None


def test_500_scattered_long_names_fit_beside_the_example(guest, split, user_data_for):
    nodes = [f"a-partition-with-a-rather-long-name-{number:05}" for number in range(0, 1000, 2)]
    user_data = user_data_for(nodes, (ROOT / "guest/boot.sh").read_bytes(), min_count=500)
    assert len(user_data) < 10000
    assert boot_as(guest, split, user_data, 499) == f"{nodes[499]}|head:6817"


# The example boot script


@pytest.fixture
def image(guest):
    guest.node_env.write_text("SCLOUD_NODE=n1\nSCLOUD_CONTROLLER=head:6817\n")
    (guest.folder / "etc/munge/munge.key").write_text("the image's key")
    for name in ("systemctl", "slurmd", "chown", "systemd-run", "aws", "gcloud", "az"):
        guest.command(name)
    return guest


def boot_script(secret="", prepare=":"):
    text = (ROOT / "guest/boot.sh").read_text()
    return text.replace('munge_secret=""', f'munge_secret="{secret}"').replace("    :\n", f"{prepare}\n")


def test_slurmd_starts_last_and_again_at_the_next_boot(image):
    drop_in = image.folder / "run/systemd/system/slurmd.service.d/scloud.conf"
    image.command("scloud-spot-watch")
    image.command("systemctl", '[ "$1" != is-active ]')
    assert image.run_text(boot_script()) == (0, "scloud-boot: slurmd started as n1\n")
    first_boot = image.log()
    assert [line.split("|")[0] for line in first_boot].count("systemd-run") == 1
    assert (first_boot[0], first_boot[-1]) == ("systemctl|restart|munge", "systemctl|restart|slurmd")

    drop_in.unlink()
    assert image.run("/var/lib/cloud/scripts/per-boot/scloud-boot")[0] == 0
    assert image.log() == first_boot * 2
    assert "slurmd -D -b -N ${SCLOUD_NODE} --conf-server ${SCLOUD_CONTROLLER}\n" in drop_in.read_text()


@pytest.mark.parametrize("secret, tool, named", [("aws:eu-west-1/hpc/munge", "aws", "|hpc/munge|"),
                                                 ("gcp:munge", "gcloud", "|--secret|munge"),
                                                 ("azure:vault/munge", "az", "|vault|--name|munge")])
def test_the_munge_key_comes_from_a_secret_store(image, secret, tool, named):
    key, path = bytes(range(256)), image.folder / "etc/munge/munge.key"
    image.command(tool, f'[ "$1" = login ] || echo "{base64.encodebytes(key).decode()}"')
    assert image.run_text(boot_script(secret))[0] == 0
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (key, 0o600)
    assert any(named in line for line in image.log())


FAILURES = {
    "no-name": ("read_node_name", {}, lambda image: image.node_env.unlink()),
    "no-key": ("start_munge", {}, lambda image: (image.folder / "etc/munge/munge.key").unlink()),
    "store-refuses": ("start_munge", {"secret": "aws:r/s"},
                      lambda image: image.command("aws", "echo YQ==; false")),
    "empty-secret": ("start_munge", {"secret": "aws:r/s"}, lambda image: None),
    "munge-fails": ("start_munge", {}, lambda image: image.command("systemctl", "false")),
    "site-step": ("prepare_node", {"prepare": "false\ntrue"}, lambda image: None),
}


@pytest.mark.parametrize("failure", FAILURES)
def test_slurmd_does_not_start_after_a_failed_step(image, failure):
    step, settings, spoil = FAILURES[failure]
    spoil(image)
    status, output = image.run_text(boot_script(**settings))
    assert status != 0 and f"scloud-boot: {step} failed" in output
    assert not any("slurmd" in line for line in image.log())


# The spot watcher


def azure_events(*events):
    return json.dumps({"DocumentIncarnation": 1, "Events": [
        {"EventId": "1", "EventType": kind, "Resources": [name]} for kind, name in events]}, indent=2)


NOTICES = {  # by cloud-init's name for the cloud: path, header, the reply before, the notice, the Reason
    "aws": ("/latest/meta-data/spot/instance-action", EC2_HEADER, None,
            '{"action": "terminate", "time": "2026-01-02T03:04:05Z"}',
            "SpotInterruption: EC2 will terminate the instance at 2026-01-02T03:04:05Z"),
    "gce": ("/computeMetadata/v1/instance/preempted", ("Metadata-Flavor", "Google"), "FALSE", "TRUE",
            "Preempted: Compute Engine is taking the instance back"),
    "azure": ("/metadata/scheduledevents", ("Metadata", "true"),
              azure_events(("Freeze", "vm-1"), ("Preempt", "vm-10")), azure_events(("Preempt", "vm-1")),
              "Preempt: Azure is evicting the machine"),
}


def watcher(guest, *options):
    return ROOT / "guest/scloud-spot-watch", "--metadata", guest.metadata.url, *options


@pytest.mark.parametrize("name", NOTICES)
def test_the_watcher_drains_its_node_once_on_a_notice(image, name):
    path, header, calm, notice, reason = NOTICES[name]
    (image.folder / "run/cloud-init/cloud-id").write_text(f"{name}\n")
    image.command("scontrol")
    image.pages["/metadata/instance/compute/name"] = (header, "vm-1")
    if calm:
        image.pages[path] = (header, calm)
    with image.start(*watcher(image)) as process:
        try:
            wait_until(lambda: image.requests.count(path) >= 3 or process.poll() is not None)
            assert image.log() == []
            image.pages[path] = (header, notice)
            assert process.wait(120) == 0
        finally:
            process.kill()
    assert image.log() == [
        f"scontrol|update|nodename=n1|state=power_down_asap|reason=scloud:preempted {reason}"]


def test_the_watcher_tries_until_slurm_has_heard(guest):
    path, header, _, notice, _ = NOTICES["gce"]
    guest.pages[path] = (header, notice)
    guest.command("scontrol", '[ "$(wc -l <log)" -ge 2 ]')
    assert guest.run(*watcher(guest, "--cloud", "gce", "--node", "n7"))[0] == 0
    assert [line.split("|")[2] for line in guest.log()] == ["nodename=n7"] * 2


@pytest.mark.parametrize("options, said", [
    (["--node", "n1"], "--cloud"), (["--cloud", "ec2"], "names no node"),
    (["--interval", "0"], "whole number"), (["--node"], "needs a value")])
def test_the_watcher_refuses_wrong_usage(guest, options, said):
    status, output = guest.run(*watcher(guest, *options))
    assert (status, guest.requests) == (2, []) and said in output.splitlines()[0]
