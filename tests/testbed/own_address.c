/* own_address.c - preloaded into a slurmd whose host name is an address, makes its connections come from
 * there
 *
 * From 23.11 Slurm replaces NodeAddr with the address that a node registers from. On loopback that would be
 * 127.0.0.1 for every guest. */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) int connect(int fd, __CONST_SOCKADDR_ARG peer, socklen_t length)
{
    __typeof__(&connect) real = (__typeof__(&connect))dlsym(RTLD_NEXT, "connect");
    struct sockaddr_in own = { .sin_family = AF_INET };
    char host[INET_ADDRSTRLEN] = "";

    /* This fails, harmlessly, on a socket of another family or one that is bound already. */
    if (gethostname(host, sizeof(host)) == 0 && inet_pton(AF_INET, host, &own.sin_addr) == 1)
        (void)bind(fd, (struct sockaddr *)&own, sizeof(own));
    return real(fd, peer, length);
}
