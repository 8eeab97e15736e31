/* machine.h - a slurmd and all that it starts, under a supervisor process that stands for the machine */
#pragma once
#include "util/error.h"
#include "util/json.h"

/* Machines wait behind a gate until their records are saved, so a crash can never leave an unrecorded one. */
struct gate {
    int pipe[2];
    size_t waiting;
};

int gate_create(struct gate *gate, struct error *err);
void gate_close(struct gate *gate, bool let_through);

/* Start the slurmd that 'record' describes, once the gate lets it, and add its supervisor to 'record'. */
int machine_start(json_object *record, const char *log_path, struct gate *gate, struct error *err);

bool machine_running(json_object *record);

/* Have all of its processes killed, as if the power were cut. It may take a moment to stop running. */
void machine_halt(json_object *record);
