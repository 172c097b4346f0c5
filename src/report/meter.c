#include "report/meter.h"

#include "report/summary.h"

static const double TERMINAL_DELAY = 2, TERMINAL_INTERVAL = 0.5;
// In a log, each line waits as long as the run has taken so far, within these limits.
static const double SHORTEST_LOG_INTERVAL = 30, LONGEST_LOG_INTERVAL = 600;
static const double LEAST_SHARE_TO_PREDICT = 0.05;

static void add_share(struct text *out, double seconds_done, double seconds_left)
{
    double share = seconds_done / (seconds_done + fmax(seconds_left, 1));
    text_add(out, "%.0f%% done, about %s left", floor(100 * share),
             summary_clock(fmax(seconds_left, 1)).chars);
}

// Until one cycle has been timed, only the test's own end can be foreseen.
static void describe(const struct meter *meter, const struct shared_record *shared,
                     const struct options *options, double now, struct text *out)
{
    int64_t cycles = options->cycles, done = shared->record.cycles;
    double elapsed = now - meter->began_at, share = shared->share_done;
    if (cycles != 1)
        text_add(out, cycles ? "cycle %" PRId64 " of %" PRId64 ", " : "cycle %" PRId64 ", ",
                 done + 1, cycles);
    text_add(out, "%s", test_names[shared->test]);
    if (done == 0) {
        choice_set later = options->tests >> shared->test >> 1;
        text_add(out, ": ");
        if (share < LEAST_SHARE_TO_PREDICT)
            text_add(out, "%.0f%% done", floor(100 * share));
        else
            add_share(out, now - meter->test_began_at,
                      (now - meter->test_began_at) * (1 - share) / share);
        if (later)
            text_add(out, "; then %s", test_names[shared->test + 1 + __builtin_ctzll(later)]);
        return;
    }
    double left = fmin(
        options->duration > 0 ? options->duration - elapsed : INFINITY,
        cycles ? (meter->cycle_began_at - meter->began_at) / (double)done * (double)cycles - elapsed
               : INFINITY);
    text_add(out, "; the soak ");
    if (isinf(left)) {
        text_add(out, "has run for %s", summary_clock(elapsed).chars);
    } else {
        text_add(out, "is ");
        add_share(out, elapsed, left);
    }
}

void meter_update(struct meter *meter, const struct shared_record *shared,
                  const struct options *options, double now, struct text *out)
{
    const struct record *record = &shared->record;
    if (!record->set_up || record->tests[shared->test] < TEST_STARTED)
        return;
    if (!meter->has_begun) {
        meter->began_at = meter->cycle_began_at = meter->test_began_at = now;
        meter->due_at = now + (meter->is_on_terminal ? TERMINAL_DELAY : SHORTEST_LOG_INTERVAL);
    }
    meter->test_began_at = shared->test == meter->test ? meter->test_began_at : now;
    meter->cycle_began_at = record->cycles == meter->cycle ? meter->cycle_began_at : now;
    meter->has_begun = true;
    meter->test = shared->test;
    meter->cycle = record->cycles;
    if (now < meter->due_at || shared->share_done >= 1)
        return;
    text_add(out, "%s", meter->is_on_terminal ? "\r" : "ddpbench: ");
    describe(meter, shared, options, now, out);
    // The cursor waits at the start, where a launcher's own message would then begin.
    text_add(out, "%s", meter->is_on_terminal ? "\033[K\r" : "\n");
    meter->is_shown = meter->is_on_terminal;
    meter->due_at =
        now + (meter->is_on_terminal ? TERMINAL_INTERVAL
                                     : fmin(now - meter->began_at, LONGEST_LOG_INTERVAL));
}

void meter_clear(struct meter *meter, struct text *out)
{
    if (!meter->is_shown)
        return;
    text_add(out, "\033[K");
    meter->is_shown = false;
    meter->due_at = 0;
}
