/* Looking up an embedded file. */
#pragma once

#include <string.h>

#include "ir/base/embedded.h"

/* NULL if the list has no file of that path. */
static inline const embedded_file *embedded_find(const embedded_file *list, const char *path) {
    while (list->path && strcmp(list->path, path) != 0) list++;
    return list->path ? list : NULL;
}
