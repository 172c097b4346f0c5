#include "run/checkup.h"

enum exit_code doctor_alone(struct run *run)
{
    return run_refuse(run);
}
