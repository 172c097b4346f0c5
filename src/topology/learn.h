#pragma once

#include "measure/session.h"
#include "topology/model/topology.h"

// Collective, once the nodes' names are on record. The recorders learn the switches from
// --topology, or else from Slurm. A file that will not do gets a complaint, on some ranks.
void topology_learn(struct topology *topology, struct session *session, struct text *complaint);

// Local. Only complains if the file is unsound, for a process that has no job to look for in it.
void topology_check_file(const char *path, struct text *complaint);
