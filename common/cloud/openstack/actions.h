/* actions.h - what can be done to one server. Each keeps the contract of its namesake in cloud/driver.h. */
#pragma once
#include "cloud/openstack/session.h"

int openstack_server_delete(struct openstack_session *session, const char *id, struct error *err);

/* Shelves it. A server that is merely shut off keeps its place on the host, and most clouds bill for that. */
int openstack_server_stop(struct openstack_session *session, const char *id, struct error *err);

/* Returns once a host has taken it. */
int openstack_server_start(struct openstack_session *session, const char *id, struct error *err);

int openstack_server_console(struct openstack_session *session, const char *id, struct strbuf *output,
                             struct error *err);
