/* The data that a command line names, matched to the model's ports before the model is compiled. */
#pragma once

#include "driver/cli/cli.h"
#include "driver/reference/reference.h"

/* The model as its file has it, apart from any compilation. A failure is blamed on the file. */
ir_model *cli_read_model(cli_invocation *invocation);

typedef struct cli_data cli_data;

/* Reads the operands that follow the model, each one call or a folder of them, and the files of --input, which go with
 * every call. Adds a --shape for each input that only its data can size. */
cli_data *cli_data_read(cli_invocation *invocation, driver_settings inputs);
int cli_data_count(const cli_data *data);
/* Gives a call its label, the tensors that the data has for it, and the sizes that those show. */
void cli_data_fill(const cli_data *data, int index, const ir_model *model, driver_call *call);

/* The last input that a WAV file feeds. All zeros if there is none. */
typedef struct {
    const char *input;
    int64_t sample_rate;
} cli_sound;

cli_sound cli_data_sound(const cli_data *data);
