/* A qemu plugin that counts the runs of each block of AArch64 code.
 *
 * The guest's getppid() starts a count, and its getpgrp() appends it to the file $COUNT_OUT: a line for each block that
 * ran, with its runs and then its instructions in hexadecimal, and an empty line. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Of qemu's interface, whose header Debian does not ship. */
int qemu_plugin_version = 1;
size_t qemu_plugin_tb_n_insns(const void *code);
void *qemu_plugin_tb_get_insn(const void *code, size_t index);
const void *qemu_plugin_insn_data(const void *instruction);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*callback)(uint64_t, void *));
void qemu_plugin_register_vcpu_tb_exec_inline(void *code, int add, void *counter, uint64_t step);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id, void (*callback)(uint64_t, unsigned, int64_t));

enum { GETPGID = 155, GETPPID = 173 };

typedef struct block {
    struct block *next;
    uint64_t runs;
    size_t length;
    uint32_t words[];
} block;

static block *blocks;

static void translated(uint64_t id, void *code) {
    size_t length = qemu_plugin_tb_n_insns(code);
    block *added = calloc(1, sizeof *added + length * sizeof *added->words);
    (void)id;
    for (size_t i = 0; i < length; i++)
        memcpy(&added->words[i], qemu_plugin_insn_data(qemu_plugin_tb_get_insn(code, i)), sizeof *added->words);
    added->length = length;
    added->next = blocks;
    blocks = added;
    qemu_plugin_register_vcpu_tb_exec_inline(code, 0, &added->runs, 1);
}

static void called(uint64_t id, unsigned cpu, int64_t number) {
    (void)id, (void)cpu;
    for (block *next = blocks; number == GETPPID && next; next = next->next) next->runs = 0;
    if (number != GETPGID) return;
    FILE *out = fopen(getenv("COUNT_OUT"), "a");
    for (const block *next = blocks; next; next = next->next) {
        if (!next->runs) continue;
        fprintf(out, "%" PRIu64, next->runs);
        for (size_t i = 0; i < next->length; i++) fprintf(out, " %08" PRIx32, next->words[i]);
        fputc('\n', out);
    }
    fputc('\n', out);
    fclose(out);
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv) {
    (void)info, (void)argc, (void)argv;
    qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
    qemu_plugin_register_vcpu_syscall_cb(id, called);
    return 0;
}
