/* scloud-suspend - Slurm's SuspendProgram */
#include "worker/hook.h"

int main(int argc, char **argv)
{
    return hook_main(REQUEST_SUSPEND, "suspend", argc, argv);
}
