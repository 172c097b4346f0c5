#include "record/findings.h"

#include <stddef.h>

const char FILE_LIMIT_REMEDY[] =
    "Raise the hard limit on open files (ulimit -Hn) on every node. Slurm: srun --propagate=NONE, "
    "with LimitNOFILE=131072 for slurmd. Docker: --ulimit nofile=131072. Over ssh: \"* - nofile "
    "131072\" in /etc/security/limits.conf";

#define NAME(ID, name, ...) name,
#define CODE(ID, name, severity, code, ...) EXIT_##code,
#define KIND(ID, name, severity, code, is_waivable, drains, remedy, explanation) \
    {SEVERITY_##severity, is_waivable, DRAINS_##drains, remedy, explanation},

const char *const finding_names[] = {EACH_FINDING(NAME) NULL};
const enum exit_code finding_exit_codes[] = {EACH_FINDING(CODE)};
const struct finding_kind finding_kinds[] = {EACH_FINDING(KIND)};
const char *const severity_names[] = {"fail", "warn", "info", NULL};

bool finding_can_be_waived(int id)
{
    return finding_kinds[id].is_waivable;
}
