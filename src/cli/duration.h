#ifndef CLI_DURATION_H
#define CLI_DURATION_H

// Reads "90" or "90s", "1.5h", "1h30m", "2d", or Slurm's "1:30:00" and "2-00:00:00".
// Returns NULL, or what is wrong, worded to follow the text itself.
const char *duration_parse(const char *text, double *seconds);

#endif
