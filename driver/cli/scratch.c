#include "driver/cli/scratch.h"

#include <errno.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "driver/files/signals.h"
#include "ir/base/buffer.h"

enum { SHELL_CANNOT_RUN = 126, SHELL_CANNOT_FIND = 127, SHELL_SIGNALS = 128 };

extern char **environ;

/* What a signal's handler must undo, which it can find nowhere else. It changes only while signals are held. */
static volatile struct {
    const char *const *paths; /* the files, the folder, and NULL */
    pid_t command;
} pending;

static void remove_paths(const char *const *paths) {
    for (; paths && *paths; paths++) (void)(paths[1] ? unlink(*paths) : rmdir(*paths));
}

static void end_by_signal(int number) {
    if (pending.command && kill(pending.command, SIGTERM) == 0) waitpid(pending.command, NULL, 0);
    remove_paths(pending.paths);
    signal(number, SIG_DFL);
    raise(number);
}

/* A signal that is ignored, as under nohup, stays so. */
static void handle_signals(void) {
    static const int ending[] = {DRIVER_ENDING_SIGNALS};
    for (int i = 0; i < IR_COUNT(ending); i++) {
        struct sigaction action;
        if (sigaction(ending[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaction(ending[i], &(struct sigaction){.sa_handler = end_by_signal}, NULL);
    }
}

static void remove_folder(void *paths) {
    driver_signals held = driver_hold_signals();
    remove_paths(paths);
    pending.paths = NULL;
    driver_release_signals(&held);
}

const char *cli_make_scratch_folder(ir_context *context, const char *const *names, int count) {
    const char *temporary = getenv("TMPDIR");
    char *folder = ir_format(context, "%s/aotc-XXXXXX", temporary && *temporary ? temporary : "/tmp");
    char **files = IR_NEW_ARRAY(context, char *, count);
    for (int i = 0; i < count; i++) files[i] = ir_format(context, "%s/%s", folder, names[i]);
    const char **paths = IR_NEW_ARRAY(context, const char *, count + 2);
    ir_defer(context, remove_folder, (void *)paths);
    handle_signals();

    driver_signals held = driver_hold_signals();
    int error = mkdtemp(folder) ? 0 : errno;
    for (int i = 0; !error && i < count; i++) paths[i] = memcpy(files[i], folder, strlen(folder));
    if (!error) paths[count] = folder;
    pending.paths = paths;
    driver_release_signals(&held);
    if (error) ir_fail(context, "cannot make a folder like %s: %s", folder, strerror(error));
    return folder;
}

/* The shell passes a signal on to the command, and waits for it. */
static void start_shell(ir_context *context, const char *command) {
    const char *script = ir_format(context, "trap 'kill $!; wait; exit 130' HUP INT QUIT TERM; %s & wait $!", command);
    const char *words[] = {"sh", "-c", script, NULL};
    handle_signals();
    driver_signals held = driver_hold_signals();
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &held);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t shell;
    int error = posix_spawn(&shell, "/bin/sh", NULL, &attributes, (char *const *)words, environ);
    posix_spawnattr_destroy(&attributes);
    if (!error) pending.command = shell;
    driver_release_signals(&held);
    if (error) ir_fail(context, "cannot start a shell: %s", strerror(error));
}

cli_ending cli_run_in_shell(ir_context *context, const char *command) {
    start_shell(context, command);
    int status;
    bool has_ended = waitpid(pending.command, &status, 0) > 0;
    pending.command = 0;
    if (!has_ended) ir_fail(context, "cannot wait for a shell: %s", strerror(errno));
    int code = WIFSIGNALED(status) ? SHELL_SIGNALS + WTERMSIG(status) : WEXITSTATUS(status);
    if (code == SHELL_CANNOT_RUN || code == SHELL_CANNOT_FIND) return (cli_ending){"cannot be started", false};
    if (code <= SHELL_SIGNALS)
        return (cli_ending){code ? ir_format(context, "ended with status %d", code) : NULL, true};
    code -= SHELL_SIGNALS;
    if (code == SIGINT) ir_fail(context, "interrupted");
    return (cli_ending){ir_format(context, "ended by signal %d (%s)", code, strsignal(code)), true};
}

const char *cli_quoted(ir_context *context, const char *text) {
    ir_buffer word = {.context = context};
    ir_buffer_append(&word, "'");
    for (; *text; text++) ir_buffer_write(&word, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
    ir_buffer_append(&word, "'");
    return ir_buffer_text(&word);
}
