/* The stated limits on a model, all far above real use. docs/cli.md lists them. The rank's is IR_MAX_RANK. */
#pragma once

#include <stdint.h>

enum {
    IR_MAX_NODES = 1000000,  /* in a file, with those of its subgraphs and functions */
    IR_MAX_NESTING = 32,     /* of subgraphs in a file */
    IR_MAX_PORTS = 1024,     /* inputs of a model; likewise outputs */
    IR_MAX_ATTRIBUTES = 256, /* of one node */
    IR_MAX_THREADS = 64,
};

#define IR_MAX_FILE_BYTES INT64_C(0x7fffffff) /* protobuf's own limit; external data is apart from it */
#define IR_MAX_TENSOR_BYTES ((int64_t)1 << 36)
/* Of a result before fusion, which may never be stored, as the scores of attention are not. */
#define IR_MAX_UNSTORED_BYTES ((int64_t)1 << 52)
#define IR_MAX_SPARSE_BYTES (INT64_C(1) << 30) /* a file's sparse tensors together, once they are dense */
