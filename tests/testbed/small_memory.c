/* small_memory.c - preloaded into a slurmd, makes it find 16 MiB of memory */
#include <dlfcn.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) long sysconf(int name)
{
    long (*real)(int) = (long (*)(int))dlsym(RTLD_NEXT, "sysconf");

    return name == _SC_PHYS_PAGES ? (16L << 20) / real(_SC_PAGESIZE) : real(name);
}
