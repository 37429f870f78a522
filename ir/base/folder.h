/* Listing a folder, in an order that does not depend on the file system. */
#pragma once

#include "ir/base/context.h"

typedef IR_LIST(const char *) ir_paths;

/* The sorted paths of a folder's entries, but for hidden ones; "" is the working folder. Returns false, with errno set,
 * if it cannot be opened. */
bool ir_list_folder(ir_context *context, const char *folder, ir_paths *paths);
