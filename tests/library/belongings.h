// What a program owns, and a library must leave as it found it.
#ifndef BELONGINGS_H
#define BELONGINGS_H

#include <mpi.h>
#include <stdio.h>

// Gives the process handlers and attributes of its own, and a timer that interrupts system calls.
void belongings_set_up(MPI_Comm comm);

// Writes them all, as the members of a JSON object.
void belongings_describe(FILE *out, MPI_Comm comm);

#endif
