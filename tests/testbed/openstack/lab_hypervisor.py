"""Nova's fake hypervisor and a scheduler filter, steered for each project by dials/PROJECT_ID.json:

    sold_out        names of flavors that no host has room for; null among them means all
    boot_seconds    how long a server takes to start
    delete_seconds  how long it takes to go
    broken          true: a build fails on the host, after its port and volume are made
    console         what every server has printed
"""
import json
import os
import time

from nova import exception
from nova.scheduler import filters
from nova.virt import fake


def dial(project, name, default=None):
    try:
        with open(f"{os.environ['LAB_DIR']}/dials/{project}.json") as file:
            return json.load(file).get(name, default)
    except FileNotFoundError:
        return default


def linger(instance, name):
    """Turning the dial back ends the wait."""
    start = time.monotonic()
    while time.monotonic() < start + dial(instance.project_id, name, 0):
        time.sleep(0.2)


class StockFilter(filters.BaseHostFilter):
    def host_passes(self, host_state, spec):
        return not {None, spec.flavor.name} & set(dial(spec.project_id, "sold_out", []))


class Driver(fake.FakeDriver):
    def spawn(self, context, instance, *args, **kwargs):
        linger(instance, "boot_seconds")
        if dial(instance.project_id, "broken"):
            raise exception.InternalError("the hypervisor is broken")
        return super().spawn(context, instance, *args, **kwargs)

    def destroy(self, context, instance, *args, **kwargs):
        linger(instance, "delete_seconds")
        return super().destroy(context, instance, *args, **kwargs)

    def get_console_output(self, context, instance):
        return dial(instance.project_id, "console", "")
