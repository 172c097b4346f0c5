#ifndef BACKEND_PCI_H
#define BACKEND_PCI_H

enum { PCI_VENDOR_NVIDIA = 0x10de, PCI_VENDOR_HABANA = 0x1da3 };

// How many GPUs or other accelerators of this vendor the node has, with or without a driver.
int pci_accelerator_count(unsigned vendor);

#endif
