#include "ptx/slots.h"

#include "core/support.h"

#include <stdlib.h>

// A stretch of code has one entry, at its top. A register that is written and then read in a single
// stretch needs a slot only until that last reading.
struct use {
    uint32_t stretch; // from 1
    uint32_t last;
    int32_t slot;
    bool is_lasting;
};

static void trace_uses(const struct ptx_instruction *code, size_t length, struct use *uses)
{
    bool *is_target = sim_allocate(length + 1);
    for (size_t at = 0; at < length; at++)
        if (code[at].operation == PTX_BRA)
            is_target[(ptrdiff_t)at + code[at].offset] = true;
    for (uint32_t at = 0, stretch = 1; at < length; at++) {
        stretch += is_target[at];
        for (int i = PTX_OPERANDS - 1; i >= 0; i--) {
            if (code[at].operands[i] < PTX_SPECIAL_SLOTS)
                continue;
            struct use *use = &uses[code[at].operands[i]];
            use->is_lasting |= use->stretch ? use->stretch != stretch : i >= code[at].results;
            use->stretch = stretch;
            use->last = at;
        }
    }
    free(is_target);
}

void ptx_assign_slots(struct ptx_instruction *code, size_t length, size_t registers, int32_t first)
{
    struct use *uses = sim_allocate(registers * sizeof *uses);
    trace_uses(code, length, uses);
    int32_t spare[PTX_MOST_SLOTS];
    int32_t next = first;
    size_t spares = 0;
    for (size_t at = 0; at < length; at++) {
        struct use *used[PTX_OPERANDS];
        int count = 0;
        for (int i = 0; i < PTX_OPERANDS; i++) {
            if (code[at].operands[i] < PTX_SPECIAL_SLOTS)
                continue;
            struct use *use = used[count++] = &uses[code[at].operands[i]];
            if (!use->slot)
                use->slot = spares > 0 && !use->is_lasting ? spare[--spares] : next++;
            code[at].operands[i] = use->slot;
        }
        if (next - first > PTX_MOST_SLOTS)
            sim_die("PTX: a function needs more than %d registers", PTX_MOST_SLOTS);
        for (int i = 0; i < count; i++) {
            if (used[i]->last == at && !used[i]->is_lasting && used[i]->slot) {
                spare[spares++] = used[i]->slot;
                used[i]->slot = 0;
            }
        }
    }
    free(uses);
}
