#include "ptx/decode.h"

#include "core/support.h"
#include "ptx/opcodes.h"
#include "ptx/slots.h"
#include "ptx/symbols.h"

#include <stdlib.h>

enum { MOST_CONSTANTS = 8192, MOST_NAMES = 64, MOST_DEPTH = 8, MOST_LABELS = 8192 };

// A register, a parameter or a frame. With a count, the registers name0, name1 and so on.
struct name {
    struct ptx_word word;
    int32_t operand, count;
    uint8_t bits;
};

struct label {
    struct ptx_word word;
    int32_t at;
};

struct decoder {
    struct ptx_reader reader;
    struct ptx_function *function;
    bool is_kernel;
    int32_t length, room, registers;
    int name_count, label_count, branch_count;
    struct name names[MOST_NAMES];
    struct label labels[MOST_LABELS], branches[MOST_LABELS];
};

_Alignas(64) ptx_row ptx_constants[MOST_CONSTANTS];

static int32_t constant(uint64_t value)
{
    static uint64_t values[MOST_CONSTANTS]; // apart from the rows, for a quick search
    static int32_t count;
    for (int32_t i = 0; i < count; i++)
        if (values[i] == value)
            return ~i;
    if (count == MOST_CONSTANTS)
        sim_die("PTX: too many constants");
    for (int lane = 0; lane < PTX_LANES; lane++)
        ptx_constants[count][lane] = value;
    values[count] = value;
    return ~count++;
}

static void declare(struct decoder *decoder, struct name name)
{
    if (decoder->name_count == MOST_NAMES)
        ptx_refuse(&decoder->reader, "too many names");
    decoder->names[decoder->name_count++] = name;
}

// The operand's place among the name's registers, or -1.
static int32_t place_in(const struct name *name, struct ptx_word word)
{
    if (!name->count)
        return ptx_same(name->word, word) ? 0 : -1;
    int32_t place = 0;
    uint32_t at = 0;
    for (; at < name->word.length; at++)
        if (word.text[at] != name->word.text[at])
            return -1;
    for (; at < word.length && word.text[at] >= '0' && word.text[at] <= '9'; at++)
        place = place * 10 + (word.text[at] - '0');
    return at == word.length && at > name->word.length && place < name->count ? place : -1;
}

// A number is cut to `bits`. A register says how many it has.
static int32_t take_operand(struct decoder *decoder, uint8_t *bits)
{
    struct ptx_reader *reader = &decoder->reader;
    char first = *reader->word.text;
    if (first == '-' || (first >= '0' && first <= '9'))
        return constant(ptx_take_number(reader) & ptx_mask_of(*bits));
    struct ptx_word word = ptx_take(reader);
    for (int i = decoder->name_count - 1; i >= 0; i--) {
        int32_t place = place_in(&decoder->names[i], word);
        if (place >= 0) {
            *bits = decoder->names[i].bits;
            return decoder->names[i].operand + place;
        }
    }
    uint64_t address = ptx_address_of(word);
    if (!address)
        ptx_refuse(reader, "unknown name");
    return constant(address);
}

static void emit(struct decoder *decoder, struct ptx_instruction instruction)
{
    struct ptx_function *function = decoder->function;
    if (decoder->length == decoder->room) {
        decoder->room = 2 * decoder->room + 1024;
        struct ptx_instruction *code = realloc(function->code, decoder->room * sizeof *code);
        if (!code)
            sim_die("PTX: no memory for a function");
        function->code = code;
    }
    function->code[decoder->length++] = instruction;
}

static void note_label(struct decoder *decoder, struct label *list, int *count)
{
    if (*count == MOST_LABELS)
        ptx_refuse(&decoder->reader, "too many labels");
    list[(*count)++] = (struct label){ptx_take(&decoder->reader), decoder->length};
}

// Braces only group operands, so they are dropped. Returns how many operands there were.
static int take_operands(struct decoder *decoder, struct ptx_instruction *instruction)
{
    struct ptx_reader *reader = &decoder->reader;
    int count = 0;
    while (!ptx_is(reader->word, ";")) {
        if (count == PTX_OPERANDS)
            ptx_refuse(reader, "too many operands");
        ptx_take_if(reader, "{");
        bool is_address = ptx_take_if(reader, "[");
        uint8_t bits = is_address ? 64 : instruction->source_type.bits;
        instruction->operands[count] = take_operand(decoder, &bits);
        if (count++ == 0)
            instruction->result_bits = bits;
        if (is_address && ptx_take_if(reader, "+"))
            instruction->offset = (int32_t)ptx_take_number(reader);
        ptx_take_if(reader, is_address ? "]" : "}");
        if (!ptx_take_if(reader, ","))
            break;
    }
    return count;
}

// mov {low, high}, whole and mov whole, {low, high}
static void emit_halves(struct decoder *decoder, struct ptx_instruction move)
{
    const int32_t *was = move.operands;
    int32_t half = constant(move.type.bits / 2);
    struct ptx_instruction step = move;
    if (move.result_bits == move.type.bits) {
        step.operation = PTX_BFI;
        memcpy(step.operands, (int32_t[]){was[0], was[2], was[1], half, half},
               sizeof move.operands);
        emit(decoder, step);
        return;
    }
    step.operation = PTX_SHR;
    for (int i = 0; i < 2; i++) {
        memcpy(step.operands, (int32_t[PTX_OPERANDS]){was[i], was[2], i ? half : constant(0)},
               sizeof move.operands);
        emit(decoder, step);
    }
}

// call address, (), prototype
static void take_call(struct decoder *decoder, struct ptx_instruction *call)
{
    if (!decoder->is_kernel)
        ptx_refuse(&decoder->reader, "only a kernel may call");
    call->operands[0] = take_operand(decoder, &(uint8_t){64});
    for (const char *mark = ",(),"; *mark; mark++)
        ptx_expect(&decoder->reader, (char[]){*mark, '\0'});
    ptx_take(&decoder->reader);
}

static void take_instruction(struct decoder *decoder)
{
    struct ptx_reader *reader = &decoder->reader;
    bool is_guarded = ptx_take_if(reader, "@");
    bool is_negated = is_guarded && ptx_take_if(reader, "!");
    int32_t guard = is_guarded ? take_operand(decoder, &(uint8_t){1}) : constant(1);
    struct ptx_instruction instruction = ptx_take_opcode(reader);
    enum ptx_operation operation = instruction.operation;
    if (operation == PTX_BRA) {
        note_label(decoder, decoder->branches, &decoder->branch_count);
        instruction.operands[0] = guard;
        instruction.is_negated = is_negated;
        emit(decoder, instruction);
        return;
    }
    if (is_guarded)
        ptx_refuse(reader, "only a branch may be guarded");
    int count = 0;
    if (operation == PTX_CALL)
        take_call(decoder, &instruction);
    else
        count = take_operands(decoder, &instruction);
    if (operation == PTX_BAR && count == 1)
        instruction.operands[1] = constant(0);
    if (operation == PTX_RET && decoder->is_kernel)
        instruction.operation = PTX_EXIT;
    if (operation == PTX_MOV && count > 3)
        ptx_refuse(reader, "only halves are packed");
    if (operation == PTX_MOV && count == 3)
        emit_halves(decoder, instruction);
    else
        emit(decoder, instruction);
}

// .type name, name<count>, ...
static void take_registers(struct decoder *decoder)
{
    struct ptx_reader *reader = &decoder->reader;
    uint8_t bits = ptx_take_type(reader).bits;
    do {
        struct name name = {ptx_take(reader), decoder->registers, 0, bits};
        if (ptx_take_if(reader, "<")) {
            name.count = (int32_t)ptx_take_number(reader);
            ptx_expect(reader, ">");
        }
        decoder->registers += name.count ? name.count : 1;
        declare(decoder, name);
    } while (ptx_take_if(reader, ","));
}

// .align A .type name[count], where the alignment and the count may be missing. Returns its bytes.
static uint32_t take_variable(struct ptx_reader *reader, struct ptx_word *name)
{
    if (ptx_take_if(reader, ".align"))
        ptx_take_number(reader);
    uint64_t bytes = ptx_take_type(reader).bits / 8;
    *name = ptx_take(reader);
    if (ptx_take_if(reader, "[")) {
        bytes *= ptx_take_number(reader);
        ptx_expect(reader, "]");
    }
    return (uint32_t)bytes;
}

static void take_frame(struct decoder *decoder)
{
    struct name frame = {.operand = decoder->is_kernel ? PTX_KERNEL_FRAME : PTX_CALLEE_FRAME};
    if (take_variable(&decoder->reader, &frame.word) > PTX_FRAME_BYTES)
        ptx_refuse(&decoder->reader, "too much local memory");
    declare(decoder, frame);
}

static void take_parameters(struct decoder *decoder)
{
    struct ptx_reader *reader = &decoder->reader;
    struct sim_kernel *signature = &decoder->function->signature;
    ptx_expect(reader, "(");
    while (ptx_take_if(reader, ".param")) {
        int index = signature->argument_count++;
        if (index == SIM_MAX_KERNEL_ARGUMENTS || !decoder->is_kernel)
            ptx_refuse(reader, "too many parameters");
        struct name name = {.operand = constant(PTX_PARAMETERS_AT + index * PTX_PARAMETER_STRIDE)};
        signature->argument_sizes[index] = take_variable(reader, &name.word);
        declare(decoder, name);
        ptx_take_if(reader, ",");
    }
    ptx_expect(reader, ")");
}

static void skip_to(struct ptx_reader *reader, const char *mark)
{
    while (!ptx_is(reader->word, mark))
        ptx_take(reader);
}

static void take_statement(struct decoder *decoder)
{
    struct ptx_reader *reader = &decoder->reader;
    const char *after = reader->word.text + reader->word.length;
    if (after[*after == ' '] == ':') {
        note_label(decoder, decoder->labels, &decoder->label_count);
        ptx_expect(reader, ":");
        return;
    }
    if (ptx_take_if(reader, ".reg"))
        take_registers(decoder);
    else if (ptx_take_if(reader, ".local"))
        take_frame(decoder);
    else if (ptx_take_if(reader, ".pragma") || ptx_take_if(reader, ".callprototype"))
        skip_to(reader, ";");
    else
        take_instruction(decoder);
    ptx_expect(reader, ";");
}

static void take_body(struct decoder *decoder)
{
    struct ptx_reader *reader = &decoder->reader;
    int names_outside[MOST_DEPTH] = {0};
    skip_to(reader, "{");
    ptx_take(reader);
    for (int depth = 1; depth > 0;) {
        reader->statement = reader->word.text;
        if (ptx_take_if(reader, "}"))
            decoder->name_count = names_outside[--depth];
        else if (depth < MOST_DEPTH && ptx_take_if(reader, "{"))
            names_outside[depth++] = decoder->name_count;
        else
            take_statement(decoder);
    }
    emit(decoder, (struct ptx_instruction){.operation = PTX_TRAP}); // no lane may run off the end
}

static void link_branches(struct decoder *decoder)
{
    for (int i = 0; i < decoder->branch_count; i++) {
        struct label branch = decoder->branches[i];
        int label = 0;
        while (label < decoder->label_count && !ptx_same(decoder->labels[label].word, branch.word))
            label++;
        if (label == decoder->label_count)
            ptx_refuse(&(struct ptx_reader){.statement = branch.word.text}, "unknown label");
        decoder->function->code[branch.at].offset = decoder->labels[label].at - branch.at;
    }
}

struct ptx_function *ptx_decode(const char *text, bool is_kernel)
{
    static const char *const specials[] = {[PTX_THREAD_X] = "%tid.x",
                                           [PTX_BLOCK_SIZE_X] = "%ntid.x",
                                           [PTX_BLOCK_X] = "%ctaid.x",
                                           [PTX_BLOCK_Y] = "%ctaid.y"};
    struct decoder *decoder = sim_allocate(sizeof *decoder);
    struct ptx_function *function = decoder->function = sim_allocate(sizeof *function);
    decoder->reader = ptx_read_from(text);
    decoder->is_kernel = is_kernel;
    decoder->registers = PTX_SPECIAL_SLOTS;
    for (size_t i = 0; i < SIM_LENGTH(specials); i++)
        declare(decoder, (struct name){ptx_read_from(specials[i]).word, (int32_t)i});
    ptx_take(&decoder->reader);
    take_parameters(decoder);
    take_body(decoder);
    link_branches(decoder);
    ptx_assign_slots(function->code, (size_t)decoder->length, (size_t)decoder->registers,
                     PTX_SPECIAL_SLOTS + (is_kernel ? 0 : PTX_MOST_SLOTS));
    free(decoder);
    return function;
}
