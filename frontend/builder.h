/* Models made by calls. What has been built is handed on as an ONNX file in memory, so that one reader checks and
 * orders every model. include/aotc.h gives the meaning of each call; here they fail through ir_fail. */
#pragma once

#include "frontend/file.h"
#include "include/aotc.h"

typedef struct frontend_builder frontend_builder;

frontend_builder *builder_create(ir_context *context, int opset);
aotc_tensor builder_add_tensor(frontend_builder *builder, const char *name, aotc_type type, int rank,
                               const int64_t *dims);
void builder_name_dimension(frontend_builder *builder, aotc_tensor tensor, int axis, const char *name);
void builder_set_constant(frontend_builder *builder, aotc_tensor tensor, const void *data, size_t size);
void builder_add_operator(frontend_builder *builder, const aotc_operator *op);
void builder_mark(frontend_builder *builder, aotc_tensor tensor, bool is_output);

/* The version that gives meaning to an operator, in a model whose default domain has `opset`. */
int builder_opset_of(const char *type, int opset);
/* The model so far, in another context's memory. */
frontend_bytes builder_pack(const frontend_builder *builder, ir_context *context);
