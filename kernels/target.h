/* Targets: all that aotc knows about an instruction set, and about the cores that have it, is one record. */
#pragma once

#include "ir/base/context.h"

/* Packed weights lie in panels of this many columns. Every target's lanes divide it, so all share one copy. */
enum { KERNEL_PANEL = 16 };

/* The families of words that a target can have better ones of than its parent. */
enum { KERNEL_DOT_WORDS = 1, KERNEL_MATRIX_WORDS = 2, KERNEL_HALF_WORDS = 4 };

/* The registers that a product's tile needs beside its sums: for one value of each operand, and for the rest. */
typedef struct {
    int left, right, spare;
} kernel_registers;

/* The dot product of four bytes. */
typedef struct {
    kernel_registers registers;
    int patch_bytes, patch_bias; /* as VEC_PATCH_BYTES and VEC_PATCH_BIAS, at their most */
    int patch_groups;            /* if one load of a patch serves several dot products: see vec_patch_group */
    bool pairs_rows;             /* it multiplies two rows by two columns: see vec_two_rows */
    bool widens;                 /* it is no quicker than one of 16-bit numbers, and the target has vec_short_dot */
    bool has_pairs;              /* it is quicker on unsigned bytes and small weights: see vec_pairs_dot */
} kernel_dot;

/* What the cost models count on, on any core worth tuning for. */
typedef struct {
    int64_t l1_bytes, l2_bytes, l3_bytes; /* the share of each cache that a kernel can keep to itself */
    double l3_rate, memory_rate;          /* bytes a cycle */
} kernel_core;

typedef struct kernel_target {
    const char *name;      /* and of its files in runtime_min/vector/ */
    const char *can_build; /* a preprocessor condition, or NULL for always */
    const char *can_run;   /* a C condition, or NULL if whatever builds it runs it */
    bool builds_here;      /* the same two, of the machine that aotc is on */
    int (*runs_here)(void);
    /* A target with a parent has better words of one family. Kernels that use none of them are the parent's. */
    const struct kernel_target *parent;
    unsigned own_words;

    int lanes, registers;
    double rate;       /* float multiply-adds a cycle */
    int most_sums;     /* in a tile, which may then be narrower than a panel; 0 for three quarters of the registers */
    bool has_fma;      /* else a product needs a register of its own */
    bool hoists_loads; /* compilers move all of a step's loads to its top, so each needs a register */
    bool has_shorts;   /* its words for bytes can take two vectors at a time: see vec_short */
    bool has_scalars;  /* it has few registers, but multiplies by one of the integer ones: see vec_scalar */
    bool has_lanes;    /* it multiplies by one lane of a vector: see vec_lane */
    bool finds_zeros;  /* it can tell cheaply which lanes are zero: see vec_zero_lanes */
    kernel_dot dot;
    const kernel_core *core;
    int rank; /* of the targets in a file, the lowest decides the algorithms and the weights' layout */
} kernel_target;

typedef IR_LIST(const kernel_target *) kernel_targets;

/* The target itself or the nearest ancestor, whose function it runs for a kernel that uses these words. NULL if the
 * kernel computes in float16, and the target cannot. */
const kernel_target *kernel_owner(const kernel_target *target, unsigned words);
/* The cycles that a byte costs beyond one in L2, if so many bytes are touched before it is touched again. */
double kernel_byte_cycles(const kernel_core *core, double bytes);
/* Plain C: the target of every kernel that does not compute in float32. */
const kernel_target *kernel_portable_target(void);
