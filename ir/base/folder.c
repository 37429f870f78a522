#include "ir/base/folder.h"

#include <stdlib.h>
#include <string.h>

#include "ir/base/system.h"

typedef struct {
    ir_context *context;
    const char *folder;
    ir_paths paths;
} listing;

static void add_entry(const char *name, void *user) {
    listing *self = user;
    if (name[0] == '.') return;
    const char *path =
        ir_format(self->context, "%s%s%s", self->folder, *system_file_name(self->folder) ? "/" : "", name);
    IR_PUSH(self->context, self->paths, path);
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool ir_list_folder(ir_context *context, const char *folder, ir_paths *paths) {
    listing self = {context, folder, {0}};
    if (!system_list_folder(context, *folder ? folder : ".", add_entry, &self)) return false;
    if (self.paths.count) qsort((void *)self.paths.items, (size_t)self.paths.count, sizeof(char *), compare_paths);
    *paths = self.paths;
    return true;
}
