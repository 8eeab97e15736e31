/* scloud-resumefail - Slurm's ResumeFailProgram */
#include "worker/hook.h"

int main(int argc, char **argv)
{
    return hook_main(REQUEST_RESUME_FAIL, "resumefail", argc, argv);
}
