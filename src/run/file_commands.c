#include "run/file_commands.h"

enum exit_code run_file_command(struct run *run)
{
    static enum exit_code (*const COMMANDS[COMMAND_COUNT])(struct run *) = {
        [COMMAND_REPORT] = report_command,
        [COMMAND_EXPLAIN] = explain_command,
        [COMMAND_COMPARE] = compare_command,
    };
    return COMMANDS[run->options.command](run);
}
