// What NCCL's log says of the network. NCCL has no call that tells, and its wording is no contract,
// so what is not recognised stays unknown.
#ifndef DOCTOR_NCCL_LOG_H
#define DOCTOR_NCCL_LOG_H

#include "base/text.h"

#include <stdbool.h>

struct nccl_choice {
    char network[32]; // "IB", "Socket", or a plug-in's name
    char remark[128]; // NCCL's first word on why RDMA or a plug-in is of no use
    unsigned paths;   // one bit for each kind of connection that it has made
};

void nccl_log_digest(struct nccl_choice *choice, const char *line);
void nccl_log_name_paths(unsigned paths, struct text *text);

// NCCL_DEBUG, in NCCL's order.
enum log_level { LOG_NONE, LOG_VERSION, LOG_WARN, LOG_INFO };
enum log_level nccl_log_level(const char *setting);

// Picks from a log at LOG_INFO what NCCL would have written at the user's own level.
struct log_filter {
    enum log_level level;
    bool escalates;  // NCCL_WARN_ENABLE_DEBUG_INFO
    bool in_warning; // a message may have several lines
};

// The part of `line` to pass on, or NULL.
const char *nccl_log_filter(struct log_filter *filter, const char *line);

// NCCL_DEBUG_FILE with its %h and %p filled in.
void nccl_log_file_name(const char *pattern, const char *host, int pid, struct text *name);

#endif
