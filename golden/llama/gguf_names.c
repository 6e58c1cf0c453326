#include "golden/llama/gguf_names.h"

#include "core/memory.h"
#include "core/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* A module whose path ends in `module`, in which '#' stands for a number. */
typedef struct renaming {
    const char *module, *before, *after;
} renaming;

/* A tied head is the embedding. Gemma has a norm after attention, where others have one before the
 * MLP. */
static const renaming text_names[] = {
    {"embed_tokens", "token_embd", NULL},
    {"lm_head", "output", NULL},
    {"lm_head", "token_embd", NULL},
    {"model.norm", "output_norm", NULL},
    {"#.input_layernorm", "blk.", "attn_norm"},
    {"#.self_attn.q_proj", "blk.", "attn_q"},
    {"#.self_attn.k_proj", "blk.", "attn_k"},
    {"#.self_attn.v_proj", "blk.", "attn_v"},
    {"#.self_attn.qkv_proj", "blk.", "attn_qkv"},
    {"#.self_attn.o_proj", "blk.", "attn_output"},
    {"#.self_attn.q_norm", "blk.", "attn_q_norm"},
    {"#.self_attn.k_norm", "blk.", "attn_k_norm"},
    {"#.post_attention_layernorm", "blk.", "post_attention_norm"},
    {"#.post_attention_layernorm", "blk.", "ffn_norm"},
    {"#.pre_feedforward_layernorm", "blk.", "ffn_norm"},
    {"#.post_feedforward_layernorm", "blk.", "post_ffw_norm"},
    {"#.mlp.gate_proj", "blk.", "ffn_gate"},
    {"#.mlp.up_proj", "blk.", "ffn_up"},
    {"#.mlp.gate_up_proj", "blk.", "ffn_up"},
    {"#.mlp.down_proj", "blk.", "ffn_down"},
    {"#.mlp.gate", "blk.", "ffn_gate_inp"},
    {"#.mlp.experts.#.gate_proj", "blk.", "ffn_gate_exps"},
    {"#.mlp.experts.#.up_proj", "blk.", "ffn_up_exps"},
    {"#.mlp.experts.#.down_proj", "blk.", "ffn_down_exps"},
};

/* Older converters swapped the names of fc1 and fc2. */
static const renaming projector_names[] = {
    {"patch_embed.proj", "v.patch_embd", NULL},
    {"patch_embedding", "v.patch_embd", NULL},
    {"pos_embed", "v.position_embd", NULL},
    {"position_embedding", "v.position_embd", NULL},
    {"post_layernorm", "v.post_ln", NULL},
    {"merger.norm", "v.post_ln", NULL},
    {"merger.ln_q", "v.post_ln", NULL},
    {"merger.linear_fc1", "mm.0", NULL},
    {"merger.linear_fc2", "mm.2", NULL},
    {"modality_projection.proj", "mm.model.fc", NULL},
    {"deepstack_merger_list.#.norm", "v.deepstack.", "norm"},
    {"deepstack_merger_list.#.linear_fc1", "v.deepstack.", "fc1"},
    {"deepstack_merger_list.#.linear_fc2", "v.deepstack.", "fc2"},
    {"#.attn.qkv", "v.blk.", "attn_qkv"},
    {"#.attn.proj", "v.blk.", "attn_out"},
    {"#.self_attn.q_proj", "v.blk.", "attn_q"},
    {"#.self_attn.k_proj", "v.blk.", "attn_k"},
    {"#.self_attn.v_proj", "v.blk.", "attn_v"},
    {"#.self_attn.out_proj", "v.blk.", "attn_out"},
    {"#.norm1", "v.blk.", "ln1"},
    {"#.norm2", "v.blk.", "ln2"},
    {"#.layer_norm1", "v.blk.", "ln1"},
    {"#.layer_norm2", "v.blk.", "ln2"},
    {"#.mlp.linear_fc1", "v.blk.", "ffn_up"},
    {"#.mlp.linear_fc2", "v.blk.", "ffn_down"},
    {"#.mlp.fc1", "v.blk.", "ffn_up"},
    {"#.mlp.fc1", "v.blk.", "ffn_down"},
    {"#.mlp.fc2", "v.blk.", "ffn_down"},
    {"#.mlp.fc2", "v.blk.", "ffn_up"},
    {"#.mlp.gate_proj", "v.blk.", "ffn_gate"},
    {"#.mlp.up_proj", "v.blk.", "ffn_up"},
    {"#.mlp.down_proj", "v.blk.", "ffn_down"},
    {"merger.mlp.#", "mm.", ""},
};

bool lc_is_projector_weight(const char *name) {
    static const char *const words[] = {"visual", "vision", "connector", "projector", "audio"};
    for (size_t i = 0; i < LC_COUNT_OF(words); i++)
        if (strstr(name, words[i]))
            return true;
    return false;
}

/* From the end backwards. The leftmost number is the layer's. */
static bool matches(const char *name, const char *end, const char *module, lc_gguf_names *found) {
    int layer = -1, expert = -1;
    for (const char *wanted = module + strlen(module); wanted-- > module;) {
        const char *const before = end;
        while (*wanted == '#' && end > name && isdigit((unsigned char)end[-1]) && before - end < 6)
            end--;
        if (end < before) {
            expert = layer;
            layer = (int)strtol(end, NULL, 10);
        } else if (end == name || *--end != *wanted) {
            return false;
        }
    }
    if (end > name && end[-1] != '.' && end[-1] != '_')
        return false;
    found->layer = layer;
    found->expert = expert;
    return true;
}

lc_gguf_names lc_find_gguf_names(const char *name) {
    lc_gguf_names found = {.ending = strrchr(name, '.')};
    const bool is_projector = lc_is_projector_weight(name);
    const renaming *table = is_projector ? projector_names : text_names;
    const size_t count = is_projector ? LC_COUNT_OF(projector_names) : LC_COUNT_OF(text_names);
    for (size_t i = 0; found.ending && i < count && found.count < LC_MAX_GGUF_NAMES; i++) {
        if (matches(name, found.ending, table[i].module, &found)) {
            found.names[found.count].before = table[i].before;
            found.names[found.count++].after = table[i].after;
        }
    }
    return found;
}
