#include "emit/kinds/kinds.h"

const kernel_kind kernel_user_kinds[] = {{0}};
