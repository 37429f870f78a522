/* The host's services on Linux and macOS. */
#ifdef __APPLE__
#define _DARWIN_C_SOURCE /* for mkdtemp */
#endif

#include "ir/base/system.h"

#ifndef _WIN32

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <limits.h>
#include <locale.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

#include "ir/base/buffer.h"

enum { SHELL_CANNOT_RUN = 126, SHELL_CANNOT_FIND = 127, SHELL_SIGNALS = 128 };

extern char **environ;

const char system_usual_compiler[] = "cc";

const char *system_file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool system_is_absolute(const char *path) {
    return path[0] == '/';
}

const char *system_real_path(ir_context *context, const char *path) {
    char resolved[PATH_MAX];
    return realpath(path, resolved) ? ir_format(context, "%s", resolved) : NULL;
}

system_entry system_look_up(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0) return (system_entry){SYSTEM_NOTHING, 0, 0, 0};
    system_kind kind = S_ISREG(status.st_mode) ? SYSTEM_FILE : S_ISDIR(status.st_mode) ? SYSTEM_FOLDER : SYSTEM_OTHER;
    return (system_entry){kind, (uint64_t)status.st_size, (uint64_t)status.st_dev, (uint64_t)status.st_ino};
}

typedef struct {
    DIR *stream;
    void (*visit)(const char *name, void *user);
    void *user;
} listing;

static void visit_entries(void *argument) {
    const listing *self = argument;
    for (const struct dirent *entry; (entry = readdir(self->stream));) self->visit(entry->d_name, self->user);
}

bool system_list_folder(ir_context *context, const char *folder, void (*visit)(const char *name, void *user),
                        void *user) {
    listing self = {opendir(folder), visit, user};
    if (!self.stream) return false;
    ir_status status = ir_protect(context, visit_entries, &self);
    closedir(self.stream);
    if (status != IR_OK) ir_rethrow(context);
    return true;
}

typedef struct {
    void *address;
    size_t length;
} mapping;

static void unmap(void *resource) {
    const mapping *file = resource;
    if (file->address) munmap(file->address, file->length);
}

/* Returns an error's number, or 0. An empty file leaves the mapping as it is. */
static int map_descriptor(int descriptor, mapping *file) {
    struct stat status;
    if (fstat(descriptor, &status) != 0) return errno;
    if (status.st_size == 0) return 0;
    if ((uintmax_t)status.st_size > SIZE_MAX) return EFBIG;
    void *address = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (address == MAP_FAILED) return errno;
    *file = (mapping){address, (size_t)status.st_size};
    return 0;
}

const void *system_map_file(ir_context *context, const char *path, size_t *length) {
    mapping *file = IR_NEW(context, mapping);
    ir_defer(context, unmap, file);
    int descriptor = open(path, O_RDONLY);
    if (descriptor < 0) return NULL;
    int error = map_descriptor(descriptor, file);
    close(descriptor);
    errno = error;
    *length = file->length;
    return error ? NULL : file->address ? file->address : file;
}

FILE *system_create_file(const char *path) {
    return fopen(path, "wbx");
}

bool system_rename(const char *from, const char *to) {
    return rename(from, to) == 0;
}

void system_remove_file(const char *path) {
    unlink(path);
}

bool system_make_folder(const char *path) {
    return mkdir(path, 0777) == 0 || errno == EEXIST;
}

bool system_utf8_of_utf16(ir_context *context, const void *data, size_t *length, char *text) {
    size_t room = *length / 2 * 3;
    char *end = text, *next = (char *)data;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        ir_fail(context, "cannot convert UTF-16: %s\n  save the text as UTF-8", strerror(errno));
    bool is_whole = iconv(converter, &next, length, &end, &room) != (size_t)-1;
    iconv_close(converter);
    *length = (size_t)(end - text);
    return is_whole;
}

long system_process_number(void) {
    return (long)getpid();
}

static const int ending_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM};

/* For the calling thread. No handler is changed. */
static sigset_t hold_signals(void) {
    sigset_t held, before;
    sigemptyset(&held);
    for (int i = 0; i < IR_COUNT(ending_signals); i++) sigaddset(&held, ending_signals[i]);
    pthread_sigmask(SIG_BLOCK, &held, &before);
    return before;
}

/* Any that came meanwhile take effect here. */
static void release_signals(const sigset_t *before) {
    pthread_sigmask(SIG_SETMASK, before, NULL);
}

void system_run_uninterrupted(void (*body)(void *argument), void *argument) {
    sigset_t held = hold_signals();
    body(argument);
    release_signals(&held);
}

bool system_run_in_c_locale(void (*body)(void *argument), void *argument) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) return false;
    locale_t callers = uselocale(plain);
    body(argument);
    uselocale(callers);
    freelocale(plain);
    return true;
}

void system_start_program(int *count, char ***words) { /* NOLINT(readability-non-const-parameter) */
    (void)count, (void)words;
    setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
    signal(SIGXFSZ, SIG_IGN); /* a limit on the size of files is then an error like any other */
}

const char *system_variable(ir_context *context, const char *name) {
    (void)context;
    return getenv(name);
}

bool system_errors_go_to_terminal(void) {
    return isatty(STDERR_FILENO);
}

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
    for (int i = 0; i < IR_COUNT(ending_signals); i++) {
        struct sigaction action;
        if (sigaction(ending_signals[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaction(ending_signals[i], &(struct sigaction){.sa_handler = end_by_signal}, NULL);
    }
}

static void remove_folder(void *paths) {
    sigset_t held = hold_signals();
    remove_paths(paths);
    pending.paths = NULL;
    release_signals(&held);
}

const char *system_make_scratch_folder(ir_context *context, const char *const *names, int count) {
    const char *temporary = getenv("TMPDIR");
    char *folder = ir_format(context, "%s/aotc-XXXXXX", temporary && *temporary ? temporary : "/tmp");
    char **files = IR_NEW_ARRAY(context, char *, count);
    for (int i = 0; i < count; i++) files[i] = ir_format(context, "%s/%s", folder, names[i]);
    const char **paths = IR_NEW_ARRAY(context, const char *, count + 2);
    ir_defer(context, remove_folder, (void *)paths);
    handle_signals();

    sigset_t held = hold_signals();
    int error = mkdtemp(folder) ? 0 : errno;
    for (int i = 0; !error && i < count; i++) paths[i] = memcpy(files[i], folder, strlen(folder));
    if (!error) paths[count] = folder;
    pending.paths = paths;
    release_signals(&held);
    if (error) ir_fail(context, "cannot make a folder like %s: %s", folder, strerror(error));
    return folder;
}

/* The shell passes a signal on to the command, and waits for it. */
static void start_shell(ir_context *context, const char *command) {
    const char *script =
        ir_format(context, "trap 'kill $!; wait; exit 130' HUP INT QUIT TERM; %s >&2 & wait $!", command);
    const char *words[] = {"sh", "-c", script, NULL};
    handle_signals();
    sigset_t held = hold_signals();
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &held);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t shell;
    int error = posix_spawn(&shell, "/bin/sh", NULL, &attributes, (char *const *)words, environ);
    posix_spawnattr_destroy(&attributes);
    if (!error) pending.command = shell;
    release_signals(&held);
    if (error) ir_fail(context, "cannot start a shell: %s", strerror(error));
}

system_ending system_run_command(ir_context *context, const char *command) {
    start_shell(context, command);
    int status;
    bool has_ended = waitpid(pending.command, &status, 0) > 0;
    pending.command = 0;
    if (!has_ended) ir_fail(context, "cannot wait for a shell: %s", strerror(errno));
    int code = WIFSIGNALED(status) ? SHELL_SIGNALS + WTERMSIG(status) : WEXITSTATUS(status);
    if (code == SHELL_CANNOT_RUN || code == SHELL_CANNOT_FIND) return (system_ending){"cannot be started", false};
    if (code <= SHELL_SIGNALS)
        return (system_ending){code ? ir_format(context, "ended with status %d", code) : NULL, true};
    code -= SHELL_SIGNALS;
    if (code == SIGINT) ir_fail(context, "interrupted");
    return (system_ending){ir_format(context, "ended by signal %d (%s)", code, strsignal(code)), true};
}

const char *system_quoted(ir_context *context, const char *path) {
    ir_buffer word = {.context = context};
    ir_buffer_append(&word, "'");
    for (; *path; path++) ir_buffer_write(&word, *path == '\'' ? "'\\''" : path, *path == '\'' ? 4 : 1);
    ir_buffer_append(&word, "'");
    return ir_buffer_text(&word);
}

#endif
