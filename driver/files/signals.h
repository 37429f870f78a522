/* The signals that ask a program to end, held back while it has files that must not be left behind. */
#pragma once

#include <signal.h>

#define DRIVER_ENDING_SIGNALS SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM

typedef sigset_t driver_signals;

/* For the calling thread. No handler is changed. */
driver_signals driver_hold_signals(void);
/* Any that came meanwhile take effect here. */
void driver_release_signals(const driver_signals *before);
