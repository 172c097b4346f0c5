#include "suite/replay/model/model.h"

#include <strings.h>

bool model_add(struct model *model, const char *name, const char *group, uint64_t rows,
               uint64_t row_elements, bool is_frozen)
{
    uint64_t elements;
    if (__builtin_mul_overflow(rows, row_elements, &elements) ||
        elements > MOST_MODEL_PARAMETERS - model->parameters)
        return false;
    model->parameters += elements;
    *APPEND(model->tensors, model->tensor_count) =
        (struct tensor){alloc_string(name), alloc_string(group), rows, row_elements, is_frozen};
    return true;
}

void model_free(struct model *model)
{
    for (int i = 0; i < model->tensor_count; i++) {
        free(model->tensors[i].name);
        free(model->tensors[i].group);
    }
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

// The built-in models, from their dimensions. Names and order are those of Hugging Face's classes.
struct dimensions {
    int layers;
    uint64_t vocabulary, hidden, intermediate;
    uint64_t key_value; // the width of all key heads together
};

struct builder {
    struct model *model;
    char block[32]; // "" outside the blocks
};

static void add(struct builder *builder, const char *module, const char *part, uint64_t rows,
                uint64_t row_elements)
{
    char name[96];
    PUT(name, "%s%s%s.%s", builder->block, builder->block[0] ? "." : "", module, part);
    if (!model_add(builder->model, name, builder->block, rows, row_elements, false))
        abort(); // no built-in model comes near the limit
}

static void add_linear(struct builder *builder, const char *module, uint64_t outputs,
                       uint64_t inputs)
{
    add(builder, module, "bias", outputs, 1);
    add(builder, module, "weight", outputs, inputs);
}

static void add_layer_norm(struct builder *builder, const char *module, uint64_t width)
{
    add(builder, module, "weight", width, 1);
    add(builder, module, "bias", width, 1);
}

static void build_perceptron(struct builder *builder, const struct dimensions *size)
{
    add_linear(builder, "2", size->vocabulary, size->hidden);
    add_linear(builder, "0", size->hidden, size->hidden);
}

static void build_gpt_neox(struct builder *builder, const struct dimensions *size)
{
    add(builder, "lm_head", "weight", size->vocabulary, size->hidden);
    add_layer_norm(builder, "gpt_neox.final_layer_norm", size->hidden);
    for (int layer = size->layers - 1; layer >= 0; layer--) {
        struct builder block = {.model = builder->model};
        PUT(block.block, "gpt_neox.layers.%d", layer);
        add_linear(&block, "mlp.dense_4h_to_h", size->hidden, size->intermediate);
        add_linear(&block, "mlp.dense_h_to_4h", size->intermediate, size->hidden);
        add_layer_norm(&block, "post_attention_layernorm", size->hidden);
        add_linear(&block, "attention.dense", size->hidden, size->hidden);
        add_linear(&block, "attention.query_key_value", 3 * size->hidden, size->hidden);
        add_layer_norm(&block, "input_layernorm", size->hidden);
    }
    add(builder, "gpt_neox.embed_in", "weight", size->vocabulary, size->hidden);
}

static void build_llama(struct builder *builder, const struct dimensions *size)
{
    add(builder, "lm_head", "weight", size->vocabulary, size->hidden);
    add(builder, "model.norm", "weight", size->hidden, 1);
    for (int layer = size->layers - 1; layer >= 0; layer--) {
        struct builder block = {.model = builder->model};
        PUT(block.block, "model.layers.%d", layer);
        add(&block, "mlp.down_proj", "weight", size->hidden, size->intermediate);
        add(&block, "mlp.up_proj", "weight", size->intermediate, size->hidden);
        add(&block, "mlp.gate_proj", "weight", size->intermediate, size->hidden);
        add(&block, "post_attention_layernorm", "weight", size->hidden, 1);
        add(&block, "self_attn.o_proj", "weight", size->hidden, size->hidden);
        add(&block, "self_attn.v_proj", "weight", size->key_value, size->hidden);
        add(&block, "self_attn.k_proj", "weight", size->key_value, size->hidden);
        add(&block, "self_attn.q_proj", "weight", size->hidden, size->hidden);
        add(&block, "input_layernorm", "weight", size->hidden, 1);
    }
    add(builder, "model.embed_tokens", "weight", size->vocabulary, size->hidden);
}

static const struct {
    const char *name;
    void (*build)(struct builder *builder, const struct dimensions *size);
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
            BUILT_IN[i].build(&(struct builder){.model = model}, &BUILT_IN[i].size);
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
