#include "ptx/opcodes.h"

#include "core/support.h"

enum { MOST_OPCODES = 1024, LONGEST_OPCODE = 64 };

static const struct {
    const char *name;
    struct ptx_type type;
} types[] = {
    {".pred", {PTX_UNSIGNED, 1}}, {".b8", {PTX_UNSIGNED, 8}},   {".b16", {PTX_UNSIGNED, 16}},
    {".b32", {PTX_UNSIGNED, 32}}, {".b64", {PTX_UNSIGNED, 64}}, {".u8", {PTX_UNSIGNED, 8}},
    {".u16", {PTX_UNSIGNED, 16}}, {".u32", {PTX_UNSIGNED, 32}}, {".u64", {PTX_UNSIGNED, 64}},
    {".s8", {PTX_SIGNED, 8}},     {".s16", {PTX_SIGNED, 16}},   {".s32", {PTX_SIGNED, 32}},
    {".s64", {PTX_SIGNED, 64}},   {".f16", {PTX_F16, 16}},      {".f16x2", {PTX_F16, 32}},
    {".bf16", {PTX_BF16, 16}},    {".bf16x2", {PTX_BF16, 32}},  {".f32", {PTX_F32, 32}},
    {".f64", {PTX_F64, 64}},
};

// These change no result here. Any other suffix, such as .sat or .ftz, makes the opcode unknown.
static const char *const ignored[] = {".global", ".shared", ".local", ".param", ".to", ".nc",
                                      ".uni",    ".sync",   ".rn",    ".gl",    ".sys"};

static const struct {
    const char *name;
    enum ptx_operation on_integers, on_floats;
    bool has_no_result;
} names[] = {
    {"mov", PTX_MOV, PTX_MOV},
    {"cvta", PTX_MOV},
    {"cvt", PTX_CVT, PTX_REAL_CVT},
    {"selp", PTX_SELP, PTX_SELP},
    {"add", PTX_ADD, PTX_REAL_ADD},
    {"sub", PTX_SUB, PTX_REAL_SUB},
    {"neg", PTX_NEG},
    {"mul", PTX_UNKNOWN, PTX_REAL_MUL},
    {"mul.lo", PTX_MUL},
    {"mul.wide", PTX_MUL},
    {"mul.hi", PTX_MUL_HI},
    {"mad.lo", PTX_MAD},
    {"fma", PTX_UNKNOWN, PTX_REAL_FMA},
    {"div", PTX_DIV, PTX_REAL_DIV},
    {"rem", PTX_REM},
    {"min", PTX_MIN, PTX_REAL_MIN},
    {"max", PTX_MAX, PTX_REAL_MAX},
    {"not", PTX_NOT},
    {"and", PTX_AND},
    {"or", PTX_OR},
    {"xor", PTX_XOR},
    {"shl", PTX_SHL},
    {"shr", PTX_SHR},
    {"shf.r.wrap", PTX_SHF_R},
    {"bfe", PTX_BFE},
    {"bfi", PTX_BFI},
    {"prmt", PTX_PRMT},
    {"popc", PTX_POPC},
    {"setp.eq", PTX_EQ},
    {"setp.ne", PTX_NE},
    {"setp.lt", PTX_LT},
    {"setp.le", PTX_LE},
    {"setp.gt", PTX_GT},
    {"setp.ge", PTX_GE},
    {"ld", PTX_LD, PTX_LD},
    {"st", PTX_ST, PTX_ST, true},
    {"atom.add", PTX_ATOM_ADD},
    {"atom.min", PTX_ATOM_MIN},
    {"red.add", PTX_ATOM_ADD, .has_no_result = true},
    {"red.min", PTX_ATOM_MIN, .has_no_result = true},
    {"membar", PTX_MEMBAR, .has_no_result = true},
    {"bra", PTX_BRA, .has_no_result = true},
    {"call", PTX_CALL, .has_no_result = true},
    {"ret", PTX_RET, .has_no_result = true},
    {"trap", PTX_TRAP, .has_no_result = true},
    {"bar", PTX_BAR, .has_no_result = true},
    {"bar.red.popc", PTX_BAR_POPC},
    {"bar.warp", PTX_BAR_WARP, .has_no_result = true},
    {"vote.any", PTX_VOTE_ANY},
};

// Its bits are 0 unless the word is a type.
static struct ptx_type type_named(struct ptx_word word)
{
    for (size_t i = 0; i < SIM_LENGTH(types); i++)
        if (ptx_is(word, types[i].name))
            return types[i].type;
    return (struct ptx_type){0};
}

struct ptx_type ptx_take_type(struct ptx_reader *reader)
{
    struct ptx_type type = type_named(ptx_take(reader));
    if (!type.bits)
        ptx_refuse(reader, "unknown type");
    return type;
}

// False for a part that belongs to the name.
static bool apply_suffix(struct ptx_instruction *instruction, struct ptx_word part)
{
    struct ptx_type type = type_named(part);
    if (type.bits) {
        instruction->type = instruction->type.bits ? instruction->type : type;
        instruction->source_type = type;
    } else if (ptx_is(part, ".v2") || ptx_is(part, ".v4")) {
        instruction->elements = (uint8_t)(part.text[2] - '0');
    } else if (ptx_is(part, ".volatile")) {
        instruction->is_volatile = true;
    } else {
        for (size_t i = 0; i < SIM_LENGTH(ignored); i++)
            if (ptx_is(part, ignored[i]))
                return true;
        return false;
    }
    return true;
}

// The few pairs of an operation and a type that would be computed wrongly.
static bool is_beyond_us(const struct ptx_instruction *instruction)
{
    struct ptx_type to = instruction->type, from = instruction->source_type;
    switch (instruction->operation) {
    case PTX_MUL_HI:
        return to.bits == 64;
    case PTX_ATOM_ADD:
    case PTX_ATOM_MIN:
        return to.bits != 64 || to.kind != PTX_UNSIGNED;
    case PTX_REAL_CVT: // would round twice
        return to.kind < PTX_F32 ? from.kind != PTX_F32 || to.bits != 16
                                 : from.kind < PTX_F16 && from.bits > to.bits;
    default:
        return false;
    }
}

static struct ptx_instruction analyse(struct ptx_word opcode)
{
    struct ptx_instruction instruction = {.elements = 1};
    char name[LONGEST_OPCODE] = "";
    for (uint32_t at = 0, end = 1; at < opcode.length; at = end++) {
        while (end < opcode.length && opcode.text[end] != '.')
            end++;
        size_t length = strlen(name);
        if (!apply_suffix(&instruction, (struct ptx_word){opcode.text + at, end - at}))
            sim_format(name + length, sizeof name - length, "%.*s", (int)(end - at),
                       opcode.text + at);
    }
    bool is_real = instruction.type.kind >= PTX_F16 || instruction.source_type.kind >= PTX_F16;
    for (size_t i = 0; i < SIM_LENGTH(names); i++) {
        if (strcmp(name, names[i].name) != 0)
            continue;
        instruction.operation = is_real ? names[i].on_floats : names[i].on_integers;
        instruction.results = names[i].has_no_result ? 0 : instruction.elements;
    }
    return instruction;
}

// Every process decodes the product's 20,000 instructions, which have under 100 opcodes.
struct ptx_instruction ptx_take_opcode(struct ptx_reader *reader)
{
    static struct {
        struct ptx_word opcode;
        struct ptx_instruction instruction;
    } seen[MOST_OPCODES];
    struct ptx_word opcode = ptx_take(reader);
    size_t at = opcode.hash % MOST_OPCODES;
    if (!seen[at].opcode.text || !ptx_same(seen[at].opcode, opcode)) {
        seen[at].opcode = opcode;
        seen[at].instruction = analyse(opcode);
    }
    if (seen[at].instruction.operation == PTX_UNKNOWN || is_beyond_us(&seen[at].instruction))
        ptx_refuse(reader, "unknown instruction");
    return seen[at].instruction;
}
