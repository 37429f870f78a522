#include "emit/kinds/kinds.h"

extern const kernel_kind kernel_integer_kinds[];
const kernel_kind kernel_integer_kinds[] = {{0}};
