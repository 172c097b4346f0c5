// The functions that a fault can name. There is one list for all vendors, since every simulated
// library in a process reads the same DDPSIM_FAULT.
#ifndef SIM_FUNCTIONS_H
#define SIM_FUNCTIONS_H

enum sim_role {
    SIM_ROLE_HOST = 1,   // puts nothing on a stream
    SIM_ROLE_QUEUED = 2, // a kernel, a fill or a list of copies
    SIM_ROLE_SEND = 4,
    SIM_ROLE_RECEIVE = 8,
    SIM_ROLE_COLLECTIVE = 16,
    SIM_ROLE_OUTPUT = 32, // a copy or a product, whose speed and output can be struck
    SIM_ROLE_TRANSFER = SIM_ROLE_SEND | SIM_ROLE_RECEIVE | SIM_ROLE_COLLECTIVE,
    SIM_ROLE_ANY = SIM_ROLE_HOST | SIM_ROLE_QUEUED | SIM_ROLE_OUTPUT | SIM_ROLE_TRANSFER,
};

struct sim_function {
    const char *name;
    enum sim_role role;
};

// One of HIP's is the same as its twin in CUDA. Aborts on a name that is not listed.
const struct sim_function *sim_function_named(const char *name);

#endif
