// The axes of a chart of many runs. Neither starts at zero, so that a slow decline shows.
#pragma once

#include "report/html/parts.h"

#define UNIT_RUN ((enum unit)(UNIT_SECONDS + 1))
#define UNIT_PERCENT ((enum unit)(UNIT_SECONDS + 2))
