#include "emit/kinds/kinds.h"

const kernel_kind kernel_product_kinds[] = {{0}};
