#include "driver/files/signals.h"

#include <stddef.h>

driver_signals driver_hold_signals(void) {
    static const int ending[] = {DRIVER_ENDING_SIGNALS};
    sigset_t held, before;
    sigemptyset(&held);
    for (size_t i = 0; i < sizeof ending / sizeof *ending; i++) sigaddset(&held, ending[i]);
    pthread_sigmask(SIG_BLOCK, &held, &before);
    return before;
}

void driver_release_signals(const driver_signals *before) {
    pthread_sigmask(SIG_SETMASK, before, NULL);
}
