#include "frontend/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    void *address;
    size_t length;
} mapping;

static void unmap(void *resource) {
    const mapping *file = resource;
    if (file->address) munmap(file->address, file->length);
}

/* Returns what went wrong, or NULL. An empty file leaves the mapping as it is. */
static const char *map_descriptor(int descriptor, mapping *file) {
    struct stat status;
    if (fstat(descriptor, &status) != 0) return strerror(errno);
    if (S_ISDIR(status.st_mode)) return "it is a folder";
    if (!S_ISREG(status.st_mode)) return "it is not a regular file";
    if (status.st_size == 0) return NULL;
    if ((uintmax_t)status.st_size > SIZE_MAX) return "it is too large for this machine";
    void *address = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (address == MAP_FAILED) return strerror(errno);
    *file = (mapping){address, (size_t)status.st_size};
    return NULL;
}

frontend_bytes frontend_map_file(ir_context *context, const char *path, const char *subject) {
    mapping *file = IR_NEW(context, mapping);
    ir_defer(context, unmap, file);
    int descriptor = open(path, O_RDONLY | O_NONBLOCK); /* a named pipe would wait for its writer */
    const char *fault = descriptor < 0 ? strerror(errno) : map_descriptor(descriptor, file);
    if (descriptor >= 0) close(descriptor);
    if (fault) ir_fail(context, "cannot read %s: %s", subject, fault);
    ir_depend_on(context, path);
    return (frontend_bytes){file->address ? file->address : (const void *)file, file->length};
}

/* With its final slash. */
static const char *folder_of(ir_context *context, const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? ir_format(context, "%.*s", (int)(slash - path + 1), path) : "./";
}

/* NULL, with errno set, if the path leads nowhere. */
static const char *real_path(ir_context *context, const char *path) {
    char resolved[PATH_MAX];
    return realpath(path, resolved) ? ir_format(context, "%s", resolved) : NULL;
}

static bool lies_below(ir_context *context, const char *real_file, const char *folder) {
    const char *real_folder = real_path(context, folder);
    if (!real_folder) return false;
    size_t length = strlen(real_folder);
    return strncmp(real_file, real_folder, length) == 0 && (length == 1 || real_file[length] == '/');
}

static bool climbs(const char *location) {
    for (const char *part = location; *part; part += strspn(part, "/\\")) {
        size_t length = strcspn(part, "/\\");
        if (length == 2 && part[0] == '.' && part[1] == '.') return true;
        part += length;
    }
    return false;
}

const char *frontend_locate(ir_context *context, const char *model_path, const char *location) {
    static const char cure[] = "keep the data in the model's folder, and name it by a relative path";
    if (location[0] == '/' || location[0] == '\\')
        ir_fail(context, "external data \"%s\" has an absolute path\n  %s", location, cure);
    if (climbs(location)) ir_fail(context, "external data \"%s\" has \"..\" in its path\n  %s", location, cure);
    const char *folder = folder_of(context, model_path);
    const char *real_model = real_path(context, model_path);
    const char *real_folder = real_model ? folder_of(context, real_model) : folder;
    const char *found = real_path(context, ir_format(context, "%s%s", folder, location));
    if (!found) found = real_path(context, ir_format(context, "%s%s", real_folder, location));
    if (!found)
        ir_fail(context, "cannot read external data \"%s\": %s\n  the model keeps weights there: put it at %s%s",
                location, strerror(errno), folder, location);
    if (!lies_below(context, found, folder) && !lies_below(context, found, real_folder))
        ir_fail(context, "external data \"%s\" is a link that leads outside the model's folder\n  %s", location, cure);
    return found;
}

bool frontend_has_at(frontend_bytes bytes, size_t offset, const char *magic) {
    size_t length = strlen(magic);
    return bytes.length >= offset + length && memcmp(bytes.data + offset, magic, length) == 0;
}
