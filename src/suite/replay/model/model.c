#include "suite/replay/model/model.h"

bool model_add(struct model *model, const char *group, uint64_t rows, uint64_t row_elements,
               bool is_frozen)
{
    uint64_t elements;
    if (__builtin_mul_overflow(rows, row_elements, &elements) ||
        elements > MOST_MODEL_PARAMETERS - model->parameters)
        return false;
    model->parameters += elements;
    *APPEND(model->tensors, model->tensor_count) =
        (struct tensor){alloc_string(group), rows, row_elements, is_frozen};
    return true;
}

void model_free(struct model *model)
{
    for (int i = 0; i < model->tensor_count; i++)
        free(model->tensors[i].group);
    free(model->tensors);
    *model = (struct model){0};
}

int model_last_trained(const struct model *model)
{
    for (int i = model->tensor_count - 1; i >= 0; i--)
        if (!model->tensors[i].is_frozen)
            return i;
    return NONE;
}

// The built-in models, from their dimensions. The order is that of Hugging Face's classes.
struct dimensions {
    int layers;
    uint64_t vocabulary, hidden, intermediate;
    uint64_t key_value; // the width of all key heads together
};

// The root's group is "".
static void add(struct model *model, const char *group, uint64_t rows, uint64_t row_elements)
{
    if (!model_add(model, group, rows, row_elements, false))
        abort(); // no built-in model comes near the limit
}

// Its bias, then its weight. A layer norm is like one with a single input.
static void add_linear(struct model *model, const char *group, uint64_t outputs, uint64_t inputs)
{
    add(model, group, outputs, 1);
    add(model, group, outputs, inputs);
}

static void build_perceptron(struct model *model, const struct dimensions *size)
{
    add_linear(model, "", size->vocabulary, size->hidden);
    add_linear(model, "", size->hidden, size->hidden);
}

static void build_gpt_neox(struct model *model, const struct dimensions *size)
{
    add(model, "", size->vocabulary, size->hidden); // lm_head
    add_linear(model, "", size->hidden, 1);         // final_layer_norm
    for (int layer = size->layers - 1; layer >= 0; layer--) {
        char block[32];
        PUT(block, "gpt_neox.layers.%d", layer);
        add_linear(model, block, size->hidden, size->intermediate); // mlp.dense_4h_to_h
        add_linear(model, block, size->intermediate, size->hidden); // mlp.dense_h_to_4h
        add_linear(model, block, size->hidden, 1);                  // post_attention_layernorm
        add_linear(model, block, size->hidden, size->hidden);       // attention.dense
        add_linear(model, block, 3 * size->hidden, size->hidden);   // attention.query_key_value
        add_linear(model, block, size->hidden, 1);                  // input_layernorm
    }
    add(model, "", size->vocabulary, size->hidden); // embed_in
}

static void build_llama(struct model *model, const struct dimensions *size)
{
    add(model, "", size->vocabulary, size->hidden); // lm_head
    add(model, "", size->hidden, 1);                // norm
    for (int layer = size->layers - 1; layer >= 0; layer--) {
        char block[32];
        PUT(block, "model.layers.%d", layer);
        add(model, block, size->hidden, size->intermediate); // mlp.down_proj
        add(model, block, size->intermediate, size->hidden); // mlp.up_proj
        add(model, block, size->intermediate, size->hidden); // mlp.gate_proj
        add(model, block, size->hidden, 1);                  // post_attention_layernorm
        add(model, block, size->hidden, size->hidden);       // self_attn.o_proj
        add(model, block, size->key_value, size->hidden);    // self_attn.v_proj
        add(model, block, size->key_value, size->hidden);    // self_attn.k_proj
        add(model, block, size->hidden, size->hidden);       // self_attn.q_proj
        add(model, block, size->hidden, 1);                  // input_layernorm
    }
    add(model, "", size->vocabulary, size->hidden); // embed_tokens
}

static const struct {
    const char *name;
    void (*build)(struct model *model, const struct dimensions *size);
    struct dimensions size;
} BUILT_IN[] = {
    {"toy", build_perceptron, {.vocabulary = 5, .hidden = 10}},
    {"gpt-neox-1.4b", build_gpt_neox, {24, 50257, 2048, 8192}},
    {"llama-3-8b", build_llama, {32, 128256, 4096, 14336, 1024}},
    {"llama-3-70b", build_llama, {80, 128256, 8192, 28672, 1024}},
};

bool model_generate(struct model *model, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(BUILT_IN); i++) {
        if (strcasecmp(name, BUILT_IN[i].name) == 0) {
            BUILT_IN[i].build(model, &BUILT_IN[i].size);
            return true;
        }
    }
    return false;
}

void model_list_built_in(struct text *text)
{
    for (size_t i = 0; i < COUNT_OF(BUILT_IN); i++)
        text_add(text, "%s%s", i > 0 ? ", " : "", BUILT_IN[i].name);
}
