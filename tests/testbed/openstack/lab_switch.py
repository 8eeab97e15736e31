from neutron_lib.plugins.ml2 import api


class Driver(api.MechanismDriver):
    """Binds every port at once, so that no agent is needed."""

    connectivity = "l2"

    def initialize(self):
        pass

    def bind_port(self, context):
        context.set_binding(context.segments_to_bind[0]["id"], "other",
                            {"port_filter": True}, status="ACTIVE")
