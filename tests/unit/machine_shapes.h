// hwloc's XML for a machine that is given in a line of text:
//
//   [ ] a socket    { } a group of CPUs in it    0-9 the NUMA node of either, with one CPU
//   < > a host bridge    ( ) a PCIe switch    G a GPU    N a NIC    n a NIC of a quarter the rate
//   + a NUMA node of a GPU's memory, after the CPUs' own
#pragma once

#include "base/text.h"

#include <ctype.h>
#include <string.h>

struct shape_writer {
    struct text xml;
    int devices, nics, gpu_memories;
};

enum { FIRST_GPU_MEMORY = 16 };

static inline void shape_open(struct shape_writer *out, const char *type, int index, unsigned cpus)
{
    unsigned nodes = index >= FIRST_GPU_MEMORY ? 1U << index : cpus;
    text_add(&out->xml,
             "<object type=\"%s\" os_index=\"%d\" cpuset=\"%#x\" complete_cpuset=\"%#x\" "
             "nodeset=\"%#x\" complete_nodeset=\"%#x\">\n",
             type, index, cpus, cpus, nodes, nodes);
}

// Those from here to the bracket that closes.
static inline unsigned shape_cpus(const char *at)
{
    unsigned cpus = 0;
    for (int depth = 0; *at && depth >= 0; at++) {
        depth += (strchr("[{", *at) != NULL) - (strchr("]}", *at) != NULL);
        cpus |= *at >= '0' && *at <= '9' ? 1U << (*at - '0') : 0;
    }
    return cpus;
}

static inline void shape_pci(struct shape_writer *out, const char *type, const char *more)
{
    text_add(&out->xml, "<object type=\"%s\" pci_busid=\"0000:%02x:00.0\" %s>\n", type,
             ++out->devices, more);
}

static inline void shape_bridge(struct shape_writer *out)
{
    shape_pci(out, "Bridge",
              "bridge_type=\"1-1\" depth=\"1\" bridge_pci=\"0000:[00-ff]\" "
              "pci_type=\"0604 [1000:c030] [0:0] b0\"");
}

static inline void shape_device(struct shape_writer *out, char kind, bool is_on_switch)
{
    if (is_on_switch)
        shape_bridge(out);
    shape_pci(out, "PCIDev",
              kind == 'G'   ? "pci_type=\"0302 [10de:2330] [0:0] a1\""
              : kind == 'N' ? "pci_type=\"0207 [15b3:1021] [0:0] 00\" pci_link_speed=\"32\""
                            : "pci_type=\"0200 [15b3:101d] [0:0] 00\" pci_link_speed=\"8\"");
    if (kind != 'G')
        text_add(&out->xml, "<object type=\"OSDev\" name=\"%d\" osdev_type=\"3\"/>\n", out->nics++);
    text_add(&out->xml, "%s", is_on_switch ? "</object></object>\n" : "</object>\n");
}

// The NICs are named by their order, from 0.
static inline struct text shape_xml(const char *shape)
{
    struct shape_writer out = {0};
    text_add(&out.xml, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<topology version=\"2.0\">\n");
    shape_open(&out, "Machine", 0, shape_cpus(shape));
    int switches = 0, cpu = 0;
    for (const char *at = shape; *at; at++) {
        if (*at == '[' || *at == '{') {
            shape_open(&out, *at == '[' ? "Package" : "Group", cpu, shape_cpus(at + 1));
        } else if (*at >= '0' && *at <= '9') {
            cpu = *at - '0';
            shape_open(&out, "NUMANode", cpu, 1U << cpu);
            text_add(&out.xml, "</object>\n");
            shape_open(&out, "PU", cpu, 1U << cpu);
        } else if (*at == '+') {
            shape_open(&out, "NUMANode", FIRST_GPU_MEMORY + out.gpu_memories++, 1U << cpu);
        } else if (*at == '<') {
            text_add(&out.xml, "<object type=\"Bridge\" bridge_type=\"0-1\" depth=\"0\" "
                               "bridge_pci=\"0000:[00-ff]\">\n");
        } else if (*at == '(') {
            shape_bridge(&out); // the port above it
            shape_bridge(&out);
        } else if (isalpha(*at)) {
            shape_device(&out, *at, switches > 0);
        }
        switches += (*at == '(') - (*at == ')');
        if (strchr("0123456789+]}>)", *at))
            text_add(&out.xml, "%s", *at == ')' ? "</object></object>\n" : "</object>\n");
    }
    text_add(&out.xml, "</object>\n</topology>\n");
    return out.xml;
}
