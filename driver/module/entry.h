/* Several models as the entry points of one module. Each is a compilation of its own as far as its plan. */
#pragma once

#include "driver/options/feature.h"
#include "driver/ports.h"

typedef struct {
    const char *name, *path;
    ir_context *context; /* a child of the module's */
    driver_options options;
    ir_model outline;                 /* only the names and declared shapes of its inputs and outputs */
    IR_LIST(const char *) own_states; /* the inputs that --state pairs with its own outputs */
    driver_run *run;
} driver_entry;

/* --state between two entry points. */
typedef struct {
    const driver_entry *writer, *reader;
    const char *output, *input;
} driver_handover;

typedef struct {
    ir_context *context;
    const driver_options *options; /* as they were given */
    driver_report *report;
    IR_LIST(driver_entry) entries;
    IR_LIST(driver_handover) handovers;
} driver_module;

/* Outlines each entry point's model, and gives it the flags that are its own. Finds the handovers. */
void driver_route_flags(driver_module *module);
/* Gives the entry point's inputs the shapes of what earlier ones hand to them, unless they have a --shape. */
void driver_imply_shapes(const driver_module *module, driver_entry *reader);
/* Once all are typed: checks the handovers, and supplies each entry point's "handover" pass. */
void driver_supply_handovers(driver_module *module);
