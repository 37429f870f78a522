/* Sizes that a model computes from its data. */
#pragma once

#include "runtime_min/ops/elements.h"

/* Makes one element of the input the length of the result, whose own elements mean nothing. The attributes are the
   element's index, its bound, and whether a negative one counts as 0. A length over the bound is left there too. */
RT_FUNCTION int rt_read_size(const rt_call *call) {
    int64_t size = rt_get_integer(&call->inputs[0], rt_int_attribute(call, 0));
    if (size < 0 && rt_int_attribute(call, 2)) size = 0;
    if (size < 0) return RT_ERROR_SIZE;
    call->outputs[0].dims[0] = size;
    return size > rt_int_attribute(call, 1) ? RT_ERROR_SIZE : RT_OK;
}
