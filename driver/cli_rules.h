/* The `aotc rules` command. */
#pragma once

/* argv[0] is "rules". Returns the exit status. */
int cli_rules(int argc, char **argv);
