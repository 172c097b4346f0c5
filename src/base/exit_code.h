#pragma once

// 1 is left to the launcher.
enum exit_code {
    EXIT_PASS = 0,
    EXIT_USAGE = 2,
    EXIT_SETUP = 3,
    EXIT_WRONG = 4,
    EXIT_SLOW = 5,
    EXIT_HANG = 6,
    EXIT_ERROR = 7,
    EXIT_INTERRUPTED = 8,
};
