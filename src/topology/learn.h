#pragma once

#include "measure/session.h"
#include "topology/model/topology.h"

// Collective, once the nodes' names are on record. The recorders learn the switches from
// --topology, or else from Slurm. A file that will not do gets a complaint, on some ranks.
void topology_learn(struct topology *topology, struct session *session, struct text *complaint);

// Local. What Slurm says is above this node, for topology_from_addresses(); "" if it is flat.
void topology_own_address(char *address, size_t size);

// Local, for a job that has stopped: puts the switches on record if they are not there yet, and can
// be learnt from the file at `path`, or without one from the ranks' states.
void topology_learn_late(struct record *record, const char *path, const struct rank_state *states);

// Local. Only complains if the file is unsound, for a process that has no job to look for in it.
void topology_check_file(const char *path, struct text *complaint);
