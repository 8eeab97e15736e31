"""Creates one service's database, then runs the service in this process."""
import os
import sys

NAME = sys.argv[1]
DIR = os.environ["LAB_DIR"]
CONF_FILE = f"{DIR}/etc/{NAME}.conf"
ARGS = ["--config-file", CONF_FILE]
ADMIN_PASSWORD = os.environ["LAB_ADMIN_PASSWORD"]
del sys.argv[1:]

import eventlet  # noqa: E402

if NAME not in ("keystone", "placement"):
    eventlet.monkey_patch()

import gc  # noqa: E402
import sqlite3  # noqa: E402
import time  # noqa: E402

import eventlet.semaphore  # noqa: E402
import eventlet.wsgi  # noqa: E402
from oslo_config import cfg  # noqa: E402
from oslo_log import log  # noqa: E402
from sqlalchemy import orm, pool, types  # noqa: E402
from sqlalchemy.dialects import sqlite  # noqa: E402

CONF = cfg.CONF

# Only for speed: without these, most of the time goes on compiling the same SQL again, opening the database
# again, building subqueries and collecting.
types.TypeDecorator.__init_subclass__ = classmethod(lambda cls: setattr(cls, "cache_ok", True))
sqlite.dialect.get_pool_class = classmethod(lambda cls, url: pool.QueuePool)
orm.RelationshipProperty.strategy_for(lazy="subquery")(orm.strategies.SelectInLoader)
gc.set_threshold(100000, 50, 100)


def database(name):
    """Write-ahead logging lets readers and the one writer overlap."""
    path = f"{DIR}/db/{name}.db"
    db = sqlite3.connect(path)
    db.execute("PRAGMA journal_mode=WAL")
    db.close()
    return f"sqlite:///{path}"


def ready():
    open(f"{DIR}/run/{NAME}.ready", "w").close()


def wait_for(name):
    while not os.path.exists(f"{DIR}/run/{name}.ready"):
        time.sleep(0.1)


def serve(app, port):
    """Handles one request at a time, since SQLite has a single writer."""
    turn = eventlet.semaphore.Semaphore()

    def serial(environ, start_response):
        with turn:
            return app(environ, start_response)

    listener = eventlet.listen(("127.0.0.1", port), backlog=512, reuse_port=False)
    ready()
    eventlet.wsgi.server(listener, serial, debug=False)


def keystone():
    import keystone.server
    from keystone.cmd import bootstrap
    from keystone.common import fernet_utils
    from keystone.common.sql import upgrades
    from keystone.server import backends  # noqa: F401
    from keystone.server.flask import application, core

    keystone.server.configure(config_files=[CONF_FILE])
    upgrades.offline_sync_database_to_version()
    for group in ("fernet_tokens", "credential"):
        keys = fernet_utils.FernetUtils(CONF[group].key_repository, 3, group)
        keys.create_key_directory()
        keys.initialize_key_repository()
    first = bootstrap.Bootstrapper()  # also loads the back ends
    first.admin_username = first.project_name = first.admin_role_name = "admin"
    first.admin_password = ADMIN_PASSWORD
    first.region_id = "RegionOne"
    first.service_name = "keystone"
    first.public_url = first.internal_url = "http://127.0.0.1:5000/v3"
    first.bootstrap()
    serve(core.setup_app_middleware(application.application_factory("public")), 5000)


def placement():
    os.environ["OS_PLACEMENT_CONFIG_DIR"] = f"{DIR}/etc"
    from placement import wsgi

    serve(wsgi.init_application(), 8778)


def glance():
    os.environ["OS_GLANCE_CONFIG_DIR"] = f"{DIR}/etc"
    import glance.async_
    import glance_store
    from glance.cmd import api, manage  # noqa: F401 (api registers options)
    from glance.common import config

    config.parse_args(args=ARGS)
    log.setup(CONF, "glance")
    try:
        manage.DbCommands().sync()
    except SystemExit as stop:
        if stop.code:
            raise
    glance.async_.set_threadpool_model("eventlet")
    glance_store.register_opts(CONF)
    glance_store.create_stores(CONF)
    serve(config.load_paste_app("glance-api"), 9292)


def neutron():
    from neutron.common import config

    config.register_common_config_options()
    config.init(ARGS)
    config.setup_logging()
    from neutron import objects
    from neutron.db.migration.models import head
    from neutron_lib.db import api

    # Neutron's migrations do not run on SQLite; its models do.
    head.get_metadata().create_all(api.get_context_manager().writer.get_engine())
    objects.register_objects()
    serve(config.load_paste_app("neutron"), 9696)


def cinder():
    from cinder import objects

    objects.register_all()
    from cinder import coordination, rpc, service
    from cinder.common import config  # noqa: F401 (it registers options)
    from cinder.db import migration
    from oslo_service import wsgi

    CONF(ARGS, project="cinder")
    log.setup(CONF, "cinder")
    migration.db_sync()
    rpc.init(CONF)
    coordination.COORDINATOR.start()
    service.Service.create(binary="cinder-scheduler").start()
    service.Service.create(binary="cinder-volume", host="lab@lab", service_name="lab").start()
    serve(wsgi.Loader(CONF).load_app("osapi_volume"), 8776)


def nova():
    from nova import config, objects

    objects.register_all()
    import lab_hypervisor
    from nova import service
    from nova.cmd import manage
    from nova.virt import fake

    config.parse_args(["nova"] + ARGS)
    log.setup(CONF, "nova")
    database("nova_api")
    cells = manage.CellV2Commands()
    manage.ApiDbCommands().sync()
    cells.map_cell0(database("nova_cell0"))
    cells.create_cell(name="cell1")
    manage.DbCommands().sync()

    fake.LabDriver = lab_hypervisor.Driver  # Nova loads drivers only from its own package
    wait_for("catalog")
    wait_for("placement")
    for part in ("conductor", "scheduler", "compute"):
        service.Service.create(binary=f"nova-{part}", topic=part).start()
    cells.discover_hosts()
    service.WSGIService("osapi_compute").start()
    ready()
    while True:
        time.sleep(3600)


database(NAME)
globals()[NAME]()
