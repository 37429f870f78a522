#include "frontend/file.h"

#include <errno.h>
#include <string.h>

#include "ir/base/system.h"

frontend_bytes frontend_map_file(ir_context *context, const char *path, const char *subject) {
    system_kind kind = system_look_up(path).kind;
    if (kind == SYSTEM_FOLDER || kind == SYSTEM_OTHER)
        ir_fail(context, "cannot read %s: it is %s", subject,
                kind == SYSTEM_FOLDER ? "a folder" : "not a regular file");
    frontend_bytes bytes;
    bytes.data = system_map_file(context, path, &bytes.length);
    if (!bytes.data) ir_fail(context, "cannot read %s: %s", subject, strerror(errno));
    ir_depend_on(context, path);
    return bytes;
}

/* With its final slash. */
static const char *folder_of(ir_context *context, const char *path) {
    int length = (int)(system_file_name(path) - path);
    return length ? ir_format(context, "%.*s", length, path) : "./";
}

static bool lies_below(ir_context *context, const char *real_file, const char *folder) {
    const char *real_folder = system_real_path(context, folder);
    if (!real_folder) return false;
    size_t length = strlen(real_folder);
    return strncmp(real_file, real_folder, length) == 0 && (real_folder[length - 1] == '/' || real_file[length] == '/');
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
    if (system_is_absolute(location) || location[0] == '\\')
        ir_fail(context, "external data \"%s\" has an absolute path\n  %s", location, cure);
    if (climbs(location)) ir_fail(context, "external data \"%s\" has \"..\" in its path\n  %s", location, cure);
    const char *folder = folder_of(context, model_path);
    const char *real_model = system_real_path(context, model_path);
    const char *real_folder = real_model ? folder_of(context, real_model) : folder;
    const char *found = system_real_path(context, ir_format(context, "%s%s", folder, location));
    if (!found) found = system_real_path(context, ir_format(context, "%s%s", real_folder, location));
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

/* Zeros and byte order marks count as blanks. ONNX can start with "\n{" too, but has
 * no quotation mark next. */
bool frontend_is_json(frontend_bytes bytes) {
    const char *wanted = "{\"";
    for (size_t i = 0; i < bytes.length && *wanted; i++) {
        if (bytes.data[i] == (unsigned char)*wanted)
            wanted++;
        else if (!strchr(" \t\r\n\xef\xbb\xbf\xfe\xff", bytes.data[i]))
            return false;
    }
    return !*wanted;
}
