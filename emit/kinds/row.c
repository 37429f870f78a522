#include "emit/kinds/kinds.h"

const kernel_kind kernel_row_kinds[] = {{0}};
