/* Runs two streams of one channel, one of them in place, where any system call would kill the process. The exit status
 * is 0 if they agree. */
#define _DEFAULT_SOURCE
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "net.h"

enum { SAME, DIFFERENT, REFUSED, NO_SANDBOX };

static int compare(void) {
    static char workspace[NET_WORKSPACE_SIZE];
    static net_state apart, in_place;
    static float x[NET_STREAM_MAX_BLOCK], y[NET_STREAM_MAX_BLOCK];
    for (int call = 0; call < 40; call++) {
        int count = 1 + call * 37 % NET_STREAM_MAX_BLOCK;
        for (int i = 0; i < count; i++) x[i] = (float)((call + i * i) % 17) / 17;
        if (net_run(workspace, &(net_inputs){.x = x, .n = count, .state = &apart}, &(net_outputs){.y = y}) ||
            net_run(workspace, &(net_inputs){.x = x, .n = count, .state = &in_place}, &(net_outputs){.y = x}))
            return REFUSED;
        if (memcmp(x, y, (size_t)count * sizeof *x) != 0) return DIFFERENT;
    }
    net_inputs in = {.x = x, .n = 2, .state = &apart};
    return net_run(workspace, &in, &(net_outputs){.y = x + 1}) == NET_ERROR_OVERLAP ? SAME : DIFFERENT;
}

int main(void) {
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) != 0) return compare() ? DIFFERENT : NO_SANDBOX;
    return (int)syscall(SYS_exit, compare());
}
