#ifndef BACKEND_PCI_H
#define BACKEND_PCI_H

// How many GPUs or other accelerators of this vendor the node has, with or without a driver.
int pci_accelerator_count(unsigned vendor);

#endif
