// The GPUs that this process can see.
#ifndef SIM_INVENTORY_H
#define SIM_INVENTORY_H

#include "core/settings.h"

enum { SIM_UUID_BYTES = 16 };

struct sim_gpu {
    int physical_index;
    bool is_mig_slice;
    int pci_bus;
    char bus_id[sizeof "0000:00:00.0"];
    unsigned char uuid[SIM_UUID_BYTES];
};

struct sim_inventory {
    int error; // what every call that needs the driver returns
    int count;
    struct sim_gpu gpus[SIM_MAX_DEVICES];
};

const struct sim_inventory *sim_inventory(void);

#endif
