#include "kernels/kinds/kinds.h"

const kernel_kind *kernel_kind_of(const ir_node *node) {
    static const kernel_kind *const families[] = {kernel_user_kinds, kernel_integer_kinds, kernel_product_kinds,
                                                  kernel_row_kinds, kernel_lookup_kinds};
    for (int i = 0; i < IR_COUNT(families); i++)
        for (const kernel_kind *kind = families[i]; kind->select; kind++)
            if (kind->op ? ir_is(node, kind->op) : kind->takes(node)) return kind;
    return NULL;
}
