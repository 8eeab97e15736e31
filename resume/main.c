/* scloud-resume - Slurm's ResumeProgram */
#include "worker/hook.h"

int main(int argc, char **argv)
{
    return hook_main(REQUEST_RESUME, "resume", argc, argv);
}
