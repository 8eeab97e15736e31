"""Fills the new cloud through its public API and writes the login files."""
import os
import secrets
import time

import requests
import yaml

DIR = os.environ["LAB_DIR"]
KEYSTONE = "http://127.0.0.1:5000/v3"
NOVA = "http://127.0.0.1:8774/v2.1"
GLANCE = "http://127.0.0.1:9292"
NEUTRON = "http://127.0.0.1:9696"
CINDER = "http://127.0.0.1:8776/v3"
PASSWORDS = {"admin": os.environ["LAB_ADMIN_PASSWORD"],
             "slurm": secrets.token_hex(12), "lowquota": secrets.token_hex(12)}
http = requests.Session()
http.trust_env = False


def wait_for(name):
    while not os.path.exists(f"{DIR}/run/{name}.ready"):
        time.sleep(0.1)


def send(method, url, headers, **kwargs):
    reply = http.request(method, url, headers=headers, timeout=120, **kwargs)
    if not reply.ok:
        raise SystemExit(f"{method} {url}: {reply.status_code} {reply.text}")
    return reply


def create(who, url, kind, /, **fields):
    return send("POST", url, who, json={kind: fields}).json()[kind]


def login(name):
    domain = {"id": "default"}
    user = {"name": name, "domain": domain, "password": PASSWORDS[name]}
    reply = send("POST", f"{KEYSTONE}/auth/tokens", {}, json={"auth": {
        "identity": {"methods": ["password"], "password": {"user": user}},
        "scope": {"project": {"name": name, "domain": domain}}}})
    return {"X-Auth-Token": reply.headers["X-Subject-Token"]}, reply.json()["token"]


wait_for("keystone")
admin, token = login("admin")
role = create(admin, f"{KEYSTONE}/roles", "role", name="service")["id"]
send("PUT", f"{KEYSTONE}/projects/{token['project']['id']}"
            f"/users/{token['user']['id']}/roles/{role}", admin)
catalog = [("nova", "compute", NOVA), ("glance", "image", GLANCE),
           ("neutron", "network", NEUTRON),
           ("placement", "placement", "http://127.0.0.1:8778"),
           ("cinderv3", "volumev3", CINDER + "/%(project_id)s")]
for name, kind, url in catalog:
    service = create(admin, f"{KEYSTONE}/services", "service", name=name, type=kind)
    for interface in ("public", "internal"):
        create(admin, f"{KEYSTONE}/endpoints", "endpoint", url=url, interface=interface,
               service_id=service["id"], region_id="RegionOne")
open(f"{DIR}/run/catalog.ready", "w").close()

member = send("GET", f"{KEYSTONE}/roles?name=member", admin).json()["roles"][0]["id"]
projects, users = {}, {}
for name in ("slurm", "lowquota"):
    projects[name] = create(admin, f"{KEYSTONE}/projects", "project", name=name)["id"]
    users[name] = create(admin, f"{KEYSTONE}/users", "user", name=name,
                         password=PASSWORDS[name])["id"]
    send("PUT", f"{KEYSTONE}/projects/{projects[name]}/users/{users[name]}/roles/{member}", admin)
slurm, _ = login("slurm")
appcred = create(slurm, f"{KEYSTONE}/users/{users['slurm']}/application_credentials",
                 "application_credential", name="slurm")

wait_for("glance")
admin, _ = login("admin")
for name in ("node-image", "next-image"):
    image = send("POST", f"{GLANCE}/v2/images", admin, json={
        "name": name, "disk_format": "raw", "container_format": "bare", "visibility": "public"}).json()["id"]
    send("PUT", f"{GLANCE}/v2/images/{image}/file",
         {**admin, "Content-Type": "application/octet-stream"}, data=bytes(4096))

wait_for("neutron")
admin, slurm = login("admin")[0], login("slurm")[0]
for name, cidr in (("cluster", "127.30.0.0/20"), ("spare", "127.31.0.0/20"), ("tiny", "127.32.0.0/30")):
    network = create(admin, f"{NEUTRON}/v2.0/networks", "network", name=name, shared=True)
    create(admin, f"{NEUTRON}/v2.0/subnets", "subnet", name=name, cidr=cidr,
           ip_version=4, enable_dhcp=False, network_id=network["id"])
create(slurm, f"{NEUTRON}/v2.0/security-groups", "security_group", name="slurm")

wait_for("nova")
admin, slurm = login("admin")[0], login("slurm")[0]
# The fake host has 1000 vCPUs, and no single server may have more.
for name, vcpus, ram in (("small", 1, 512), ("medium", 4, 2048), ("nohost", 2000, 512)):
    create(admin, f"{NOVA}/flavors", "flavor", name=name, vcpus=vcpus, ram=ram, disk=1)
for name, instances, cores, ram in (("slurm", 250, -1, -1), ("lowquota", 2, 4, 4096)):
    send("PUT", f"{NOVA}/os-quota-sets/{projects[name]}", admin,
         json={"quota_set": {"instances": instances, "cores": cores, "ram": ram}})
create(slurm, f"{NOVA}/os-keypairs", "keypair", name="slurm")
wait_for("cinder")


def by_password(name):
    return {"username": name, "password": PASSWORDS[name], "project_name": name,
            "user_domain_name": "Default", "project_domain_name": "Default"}


clouds = {}
for cloud, openrc, auth_type, auth in (
        ("lab", "openrc", "password", by_password("slurm")),
        ("lab-appcred", "openrc-appcred", "v3applicationcredential",
         {"application_credential_id": appcred["id"],
          "application_credential_secret": appcred["secret"]}),
        ("lowquota", "openrc-lowquota", "password", by_password("lowquota")),
        ("admin", "openrc-admin", "password", by_password("admin"))):
    auth = {"auth_url": KEYSTONE, **auth}
    common = {"auth_type": auth_type, "region_name": "RegionOne",
              "interface": "public", "identity_api_version": 3}
    clouds[cloud] = {"auth": auth, **common}
    with open(f"{DIR}/{openrc}", "w") as out:
        for key, value in {**auth, **common}.items():
            out.write(f'export OS_{key.upper()}="{value}"\n')
with open(f"{DIR}/clouds.yaml", "w") as out:
    yaml.safe_dump({"clouds": clouds}, out, sort_keys=False)
open(f"{DIR}/run/populate.ready", "w").close()
