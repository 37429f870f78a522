#include "ir/base/folder.h"

#include <dirent.h>
#include <stdlib.h>

#include "ir/base/strings.h"

typedef struct {
    ir_context *context;
    const char *folder;
    DIR *stream;
    ir_paths paths;
} listing;

static void read_entries(void *argument) {
    listing *self = argument;
    const char *slash = !*self->folder || ir_ends_with(self->folder, "/") ? "" : "/";
    for (const struct dirent *entry; (entry = readdir(self->stream));) {
        if (entry->d_name[0] == '.') continue;
        const char *path = ir_format(self->context, "%s%s%s", self->folder, slash, entry->d_name);
        IR_PUSH(self->context, self->paths, path);
    }
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool ir_list_folder(ir_context *context, const char *folder, ir_paths *paths) {
    listing self = {context, folder, opendir(*folder ? folder : "."), {0}};
    if (!self.stream) return false;
    ir_status status = ir_protect(context, read_entries, &self);
    closedir(self.stream);
    if (status != IR_OK) ir_rethrow(context);
    if (self.paths.count) qsort((void *)self.paths.items, (size_t)self.paths.count, sizeof(char *), compare_paths);
    *paths = self.paths;
    return true;
}
