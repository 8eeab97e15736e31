/* console.h - the end of a VM's serial log, which boot diagnostics keep in a blob on another host */
#pragma once
#include "cloud/azure/arm.h"

int azure_console(struct arm *arm, const char *vm_path, struct strbuf *output, struct error *err);
