#include "emit/kinds/kinds.h"

const kernel_kind kernel_lookup_kinds[] = {{0}};
