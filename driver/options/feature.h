/* A feature: some flags, and what they do to a compilation, in one file.
 *
 * The build finds each `const driver_feature NAME = {` in driver/. A feature's steps run only if one of its flags was
 * given, and features take their turns in the order of their files' names. */
#pragma once

#include "driver/options/flags.h"

typedef void driver_step(driver_run *run, void *settings);
typedef void driver_look(const driver_run *run, void *settings);

typedef struct {
    const driver_flag *flags; /* they fill the settings, which start as zeros */
    size_t settings_size;
    /* Any of these may be NULL. */
    driver_step *configure;      /* before the model is read: may change run->kernels and run->settings */
    const char *pass;            /* the row of the table in passes/pass.c that runs `edit` */
    driver_step *edit;           /* the one step that may change the model */
    driver_look *at_reference;   /* the graph is the one that the reference runs */
    driver_look *after_planning; /* run->passes.memory is set */
} driver_feature;

/* NULL past the last. */
const driver_feature *driver_feature_at(int index);
/* NULL unless one of the feature's flags was given. */
void *driver_given_settings(const driver_options *options, const driver_feature *feature);
/* The feature's settings, which are made if need be: from then on its steps run. */
void *driver_feature_settings(ir_context *context, driver_options *options, const driver_feature *feature);
