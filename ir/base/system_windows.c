/* The host's services on Windows, through its wide-character functions. */
#include "ir/base/system.h"

#ifdef _WIN32

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <windows.h>

enum { LONGEST_PATH = 32768, LARGEST_READ = 1 << 30, SHELL_CANNOT_FIND = 9009 };

const char system_usual_compiler[] = "gcc";

typedef struct {
    wchar_t text[LONGEST_PATH];
} wide_text;

/* What is too long, or is not UTF-8, becomes the empty text, which names no file. */
static wchar_t *widened(const char *text, wide_text *room) {
    if (!MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, room->text, LONGEST_PATH)) room->text[0] = 0;
    return room->text;
}

/* A path over MAX_PATH works only in the form \\?\C:\..., which takes neither forward slashes nor dots. */
static wchar_t *wide_path(const char *path, wide_text *room) {
    static const wchar_t mark[] = L"\\\\?\\";
    enum { MARK = IR_COUNT(mark) - 1, ROOM_FOR_A_NAME = 12 };
    wide_text full;
    DWORD length = GetFullPathNameW(widened(path, room), LONGEST_PATH - MARK, full.text, NULL);
    if (length < MAX_PATH - ROOM_FOR_A_NAME || length >= LONGEST_PATH - MARK || full.text[1] != ':') return room->text;
    return wcscat(wcscpy(room->text, mark), full.text);
}

#define WIDE(text) widened((text), &(wide_text){{0}})
#define WIDE_PATH(path) wide_path((path), &(wide_text){{0}})

static char *narrowed(ir_context *context, const wchar_t *text) {
    int bytes = WideCharToMultiByte(CP_UTF8, 0, text, -1, NULL, 0, NULL, NULL);
    char *narrow = ir_allocate(context, (size_t)bytes + 1, 1);
    WideCharToMultiByte(CP_UTF8, 0, text, -1, narrow, bytes, NULL, NULL);
    return narrow;
}

/* Passes on whether a call of Windows succeeded, with errno set if it did not. */
static bool succeeded(bool has_succeeded) {
    if (has_succeeded) return true;
    switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_DRIVE:
    case ERROR_BAD_NETPATH: errno = ENOENT; break;
    case ERROR_ACCESS_DENIED:
    case ERROR_SHARING_VIOLATION: errno = EACCES; break;
    case ERROR_ALREADY_EXISTS: errno = EEXIST; break;
    case ERROR_DIRECTORY: errno = ENOTDIR; break;
    case ERROR_DISK_FULL: errno = ENOSPC; break;
    case ERROR_INVALID_NAME: errno = EINVAL; break;
    default: errno = EIO;
    }
    return false;
}

static bool has_drive(const char *path) {
    return isalpha((unsigned char)path[0]) && path[1] == ':';
}

const char *system_file_name(const char *path) {
    const char *name = has_drive(path) ? path + 2 : path;
    for (const char *slash; (slash = strpbrk(name, "/\\"));) name = slash + 1;
    return name;
}

bool system_is_absolute(const char *path) {
    return path[0] == '/' || path[0] == '\\' || has_drive(path);
}

/* A file or a folder. NULL if it cannot be opened. */
static HANDLE open_entry(const char *path, DWORD access) {
    HANDLE entry = CreateFileW(WIDE_PATH(path), access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL,
                               OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
    return succeeded(entry != INVALID_HANDLE_VALUE) ? entry : NULL;
}

const char *system_real_path(ir_context *context, const char *path) {
    HANDLE entry = open_entry(path, 0);
    if (!entry) return NULL;
    wide_text real;
    DWORD length = GetFinalPathNameByHandleW(entry, real.text, LONGEST_PATH, 0);
    CloseHandle(entry);
    if (!length) length = GetFullPathNameW(WIDE(path), LONGEST_PATH, real.text, NULL); /* some drives cannot tell */
    if (!succeeded(length && length < LONGEST_PATH)) return NULL;
    char *text = narrowed(context, real.text);
    for (char *slash = text; (slash = strchr(slash, '\\'));) *slash = '/';
    if (strncmp(text, "//?/UNC/", strlen("//?/UNC/")) == 0) return ir_format(context, "/%s", text + strlen("//?/UNC"));
    return strncmp(text, "//?/", strlen("//?/")) == 0 ? text + strlen("//?/") : text;
}

static uint64_t joined(DWORD high, DWORD low) {
    return (uint64_t)high << 32 | low;
}

system_entry system_look_up(const char *path) {
    HANDLE entry = open_entry(path, 0);
    if (!entry) return (system_entry){SYSTEM_NOTHING, 0, 0, 0};
    BY_HANDLE_FILE_INFORMATION facts;
    bool is_on_disk = GetFileType(entry) == FILE_TYPE_DISK && GetFileInformationByHandle(entry, &facts);
    CloseHandle(entry);
    if (!is_on_disk) return (system_entry){SYSTEM_OTHER, 0, 0, 0};
    return (system_entry){facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? SYSTEM_FOLDER : SYSTEM_FILE,
                          joined(facts.nFileSizeHigh, facts.nFileSizeLow), facts.dwVolumeSerialNumber,
                          joined(facts.nFileIndexHigh, facts.nFileIndexLow)};
}

typedef struct {
    ir_context *context;
    void (*visit)(const char *name, void *user);
    void *user;
    HANDLE search;
    WIN32_FIND_DATAW found;
} listing;

static void visit_entries(void *argument) {
    listing *self = argument;
    do self->visit(narrowed(self->context, self->found.cFileName), self->user);
    while (FindNextFileW(self->search, &self->found));
}

bool system_list_folder(ir_context *context, const char *folder, void (*visit)(const char *name, void *user),
                        void *user) {
    listing self = {context, visit, .user = user};
    if (system_look_up(folder).kind == SYSTEM_FILE) {
        errno = ENOTDIR;
        return false;
    }
    const char *pattern = ir_format(context, "%s%s*", folder, *system_file_name(folder) ? "/" : "");
    self.search = FindFirstFileW(WIDE_PATH(pattern), &self.found);
    if (!succeeded(self.search != INVALID_HANDLE_VALUE)) return false;
    ir_status status = ir_protect(context, visit_entries, &self);
    FindClose(self.search);
    if (status != IR_OK) ir_rethrow(context);
    return true;
}

/* It is read, since a file that is mapped cannot be replaced or removed. */
const void *system_map_file(ir_context *context, const char *path, size_t *length) {
    size_t bytes = (size_t)system_look_up(path).bytes;
    char *data = ir_allocate(context, bytes + 1, 1);
    HANDLE file = open_entry(path, GENERIC_READ);
    if (!file) return NULL;
    DWORD count = 1;
    bool is_read = true;
    for (*length = 0; is_read && count && *length < bytes; *length += count) {
        DWORD wanted = (DWORD)(bytes - *length < LARGEST_READ ? bytes - *length : LARGEST_READ);
        is_read = succeeded(ReadFile(file, data + *length, wanted, &count, NULL));
    }
    CloseHandle(file);
    return is_read ? data : NULL;
}

FILE *system_create_file(const char *path) {
    int descriptor = _wopen(WIDE_PATH(path), _O_WRONLY | _O_CREAT | _O_EXCL | _O_BINARY, _S_IREAD | _S_IWRITE);
    FILE *file = descriptor < 0 ? NULL : _fdopen(descriptor, "wb");
    if (descriptor >= 0 && !file) _close(descriptor);
    return file;
}

bool system_rename(const char *from, const char *to) {
    return succeeded(MoveFileExW(WIDE_PATH(from), WIDE_PATH(to), MOVEFILE_REPLACE_EXISTING));
}

void system_remove_file(const char *path) {
    DeleteFileW(WIDE_PATH(path));
}

bool system_make_folder(const char *path) {
    return succeeded(CreateDirectoryW(WIDE_PATH(path), NULL)) || errno == EEXIST;
}

bool system_utf8_of_utf16(ir_context *context, const void *data, size_t *length, char *text) {
    if (*length % 2 || *length > INT_MAX / 2) return false;
    wchar_t *units = ir_copy(context, data, *length);
    int count = (int)(*length / 2) - 1;
    if (units[0] != 0xfeff)
        for (int i = 1; i <= count; i++) units[i] = _byteswap_ushort(units[i]);
    *length = count ? (size_t)WideCharToMultiByte(CP_UTF8, WC_ERR_INVALID_CHARS, units + 1, count, text, 3 * count,
                                                  NULL, NULL)
                    : 0;
    return *length || !count;
}

long system_process_number(void) {
    return (long)GetCurrentProcessId();
}

/* Ctrl-C runs its handler on a thread of its own, which this lock keeps waiting. The lock also guards `scratch_paths`:
 * the files, the folder, and NULL. */
static SRWLOCK ending_lock = SRWLOCK_INIT;
static const char *const *scratch_paths;
static HANDLE commands; /* a job, whose processes end with aotc */

void system_run_uninterrupted(void (*body)(void *argument), void *argument) {
    AcquireSRWLockShared(&ending_lock);
    body(argument);
    ReleaseSRWLockShared(&ending_lock);
}

bool system_run_in_c_locale(void (*body)(void *argument), void *argument) {
    int mode = _configthreadlocale(_ENABLE_PER_THREAD_LOCALE);
    char *callers = _strdup(setlocale(LC_ALL, NULL));
    bool can_run = callers && setlocale(LC_ALL, "C");
    if (can_run) body(argument);
    if (callers) setlocale(LC_ALL, callers);
    free(callers);
    if (mode > 0) _configthreadlocale(mode);
    return can_run;
}

static void remove_scratch_paths(void) {
    for (const char *const *path = scratch_paths; path && *path; path++)
        (void)(path[1] ? DeleteFileW(WIDE_PATH(*path)) : RemoveDirectoryW(WIDE_PATH(*path)));
    scratch_paths = NULL;
}

/* The lock is kept, since the process ends next. */
static BOOL WINAPI prepare_to_end(DWORD event) {
    enum { MILLISECONDS_TO_CLOSE_FILES = 200 };
    (void)event;
    AcquireSRWLockExclusive(&ending_lock);
    if (commands && TerminateJobObject(commands, 1)) Sleep(MILLISECONDS_TO_CLOSE_FILES);
    remove_scratch_paths();
    return FALSE;
}

/* The words are never freed. Without memory for them, they stay as the C library gave them. */
void system_start_program(int *count, char ***words) {
    _setmode(_fileno(stdout), _O_BINARY);
    _setmode(_fileno(stderr), _O_BINARY);
    SetConsoleOutputCP(CP_UTF8);
    SetConsoleCtrlHandler(prepare_to_end, TRUE);
    int wide_count;
    wchar_t **wide = CommandLineToArgvW(GetCommandLineW(), &wide_count);
    ir_context *context = wide ? ir_context_create(NULL) : NULL;
    if (!context) return;
    *count = wide_count;
    *words = IR_NEW_ARRAY(context, char *, wide_count + 1);
    for (int i = 0; i < wide_count; i++) (*words)[i] = narrowed(context, wide[i]);
}

const char *system_variable(ir_context *context, const char *name) {
    const wchar_t *value = _wgetenv(WIDE(name));
    return value ? narrowed(context, value) : NULL;
}

bool system_errors_go_to_terminal(void) {
    DWORD mode;
    return GetConsoleMode(GetStdHandle(STD_ERROR_HANDLE), &mode);
}

static void remove_scratch_folder(void *unused) {
    (void)unused;
    AcquireSRWLockExclusive(&ending_lock);
    remove_scratch_paths();
    ReleaseSRWLockExclusive(&ending_lock);
}

const char *system_make_scratch_folder(ir_context *context, const char *const *names, int count) {
    wide_text temporary = {{0}};
    GetTempPathW(LONGEST_PATH, temporary.text);
    const char **paths = IR_NEW_ARRAY(context, const char *, count + 2);
    ir_defer(context, remove_scratch_folder, NULL);
    for (int attempt = 0;; attempt++) {
        const char *folder = paths[count] =
            ir_format(context, "%saotc-%ld-%d", narrowed(context, temporary.text), system_process_number(), attempt);
        for (int i = 0; i < count; i++) paths[i] = ir_format(context, "%s/%s", folder, names[i]);
        AcquireSRWLockExclusive(&ending_lock);
        bool is_made = succeeded(CreateDirectoryW(WIDE_PATH(folder), NULL));
        if (is_made) scratch_paths = paths;
        ReleaseSRWLockExclusive(&ending_lock);
        if (is_made) return folder;
        if (errno != EEXIST) ir_fail(context, "cannot make the folder %s: %s", folder, strerror(errno));
    }
}

static HANDLE start_shell(ir_context *context, const char *command) {
    if (!commands) {
        JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags =
                                                           JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE};
        commands = CreateJobObjectW(NULL, NULL);
        SetInformationJobObject(commands, JobObjectExtendedLimitInformation, &limits, sizeof limits);
    }
    const char *shell = system_variable(context, "ComSpec");
    const char *line = ir_format(context, "\"%s\" /d /s /c \"%s\"", shell ? shell : "cmd.exe", command);
    HANDLE errors = GetStdHandle(STD_ERROR_HANDLE);
    STARTUPINFOW streams = {sizeof streams, .dwFlags = STARTF_USESTDHANDLES, .hStdOutput = errors, .hStdError = errors};
    PROCESS_INFORMATION started;
    if (!succeeded(
            CreateProcessW(NULL, WIDE(line), NULL, NULL, TRUE, CREATE_SUSPENDED, NULL, NULL, &streams, &started)))
        ir_fail(context, "cannot start a shell: %s", strerror(errno));
    AssignProcessToJobObject(commands, started.hProcess);
    ResumeThread(started.hThread);
    CloseHandle(started.hThread);
    return started.hProcess;
}

system_ending system_run_command(ir_context *context, const char *command) {
    HANDLE shell = start_shell(context, command);
    DWORD code = 1;
    WaitForSingleObject(shell, INFINITE);
    GetExitCodeProcess(shell, &code);
    CloseHandle(shell);
    if (code == SHELL_CANNOT_FIND) return (system_ending){"cannot be started", false};
    if (code == STATUS_CONTROL_C_EXIT) ir_fail(context, "interrupted");
    if (code >> 31) return (system_ending){ir_format(context, "ended by exception 0x%lx", code), true};
    return (system_ending){code ? ir_format(context, "ended with status %lu", code) : NULL, true};
}

/* No path holds a quotation mark. A dot keeps a last backslash from escaping the closing one. */
const char *system_quoted(ir_context *context, const char *path) {
    char *word = ir_format(context, "\"%s%s\"", path, *system_file_name(path) ? "" : ".");
    for (char *slash = word; (slash = strchr(slash, '/'));) *slash = '\\';
    return word;
}

#endif
