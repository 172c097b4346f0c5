#include "run/report_command.h"

enum exit_code report_command(struct run *run)
{
    return run_refuse(run);
}
