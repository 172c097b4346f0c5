// The simulated machine, read from the environment at the first call.
#ifndef SIM_SETTINGS_H
#define SIM_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

enum {
    SIM_MAX_DEVICES = 64,
    SIM_MAX_GAUDIS = 8,
    SIM_HOST_NAME_SIZE = 256,
    SIM_DEVICE_NAME_SIZE = 128
};

struct sim_settings {
    char hostname[SIM_HOST_NAME_SIZE];
    int world_rank;
    int gpus;
    int amd_gpus;
    int gaudis;
    char device_name[SIM_DEVICE_NAME_SIZE]; // empty for the vendor's default
    uint64_t memory_bytes;
    int capability;
    int init_error;
    int nccl_version; // 0 stands for that of the header
    uint64_t latency_ns;
    double intra_gb_s;
    double inter_gb_s;
    double pcie_gb_s;
    double tflops;
    double channel_gb_s; // 0 for no limit
    bool print_copies;
};

const struct sim_settings *sim_settings(void);

// Both abort, naming `what`, unless the whole text is a number within the bounds.
uint64_t sim_parse_integer(const char *what, const char *text, uint64_t least, uint64_t most);
double sim_parse_real(const char *what, const char *text, double least, double most);

#endif
