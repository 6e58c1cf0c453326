/* llama.cpp passes its structs by value, and their layout changes between builds. So this file is
 * compiled against the user's own headers, and Python calls only what is here. */
#include <gguf.h>
#include <llama.h>
#include <mtmd-helper.h>
#include <mtmd.h>
#include <stdlib.h>
#include <string.h>

/* A node of a graph, by its name and that of the weight or input that it uses. It is first asked
 * for with `values` NULL, and given only if that returns true. */
typedef bool observer(const char *node, const char *operand, const int64_t *sizes,
                      const float *values);

/* One model for the life of the process. */
static struct {
    struct llama_model *model;
    struct llama_context *context;
    mtmd_context *projector;
    mtmd_input_chunks *chunks;
    observer *observe;
    int threads;
} engine;

static bool on_node(struct ggml_tensor *node, bool is_question, void *unused) {
    (void)unused;
    const struct ggml_tensor *operand = node->src[node->op == GGML_OP_MUL_MAT ? 0 : 1];
    /* The pixels are no node, but the input of the first convolution. */
    const struct ggml_tensor *shown = node->op == GGML_OP_IM2COL ? operand : node;
    const char *name = operand ? operand->name : "";
    if (is_question)
        return shown && shown->type == GGML_TYPE_F32 && ggml_is_contiguous(shown) &&
               engine.observe(node->name, name, shown->ne, NULL);
    float *values = malloc(ggml_nbytes(shown));
    if (!values)
        abort();
    ggml_backend_tensor_get(shown, values, 0, ggml_nbytes(shown));
    engine.observe(node->name, name, shown->ne, values);
    free(values);
    return true;
}

/* Returns the size of the vocabulary, or 0. */
int adapter_open(const char *path, const char *backends, int threads, observer *observe) {
    if (!ggml_backend_reg_count())
        ggml_backend_load_all_from_path(backends);
    llama_backend_init();
    engine.observe = observe;
    engine.threads = threads;
    engine.model = llama_model_load_from_file(path, llama_model_default_params());
    return engine.model ? llama_vocab_n_tokens(llama_model_get_vocab(engine.model)) : 0;
}

/* Limits of -1 are llama.cpp's own. */
bool adapter_open_projector(const char *path, int least_tokens, int most_tokens) {
    struct mtmd_context_params settings = mtmd_context_params_default();
    settings.n_threads = engine.threads;
    settings.warmup = false;
    settings.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
    settings.image_min_tokens = least_tokens;
    settings.image_max_tokens = most_tokens;
    settings.cb_eval = on_node;
    engine.projector = mtmd_init_from_file(path, engine.model, settings);
    return engine.projector != NULL;
}

bool adapter_has_bfloat16(const char *path) {
    struct gguf_context *file =
        gguf_init_from_file(path, (struct gguf_init_params){.no_alloc = true});
    bool found = false;
    for (int64_t i = 0; file && i < gguf_get_n_tensors(file); i++)
        found |= gguf_get_tensor_type(file, i) == GGML_TYPE_BF16;
    gguf_free(file);
    return found;
}

bool adapter_is_projector(const char *path) {
    struct gguf_context *file =
        gguf_init_from_file(path, (struct gguf_init_params){.no_alloc = true});
    const bool found = file && gguf_find_key(file, "clip.has_vision_encoder") >= 0;
    gguf_free(file);
    return found;
}

bool adapter_uses_mrope(void) {
    const enum llama_rope_type type = llama_model_rope_type(engine.model);
    return type == LLAMA_ROPE_TYPE_MROPE || type == LLAMA_ROPE_TYPE_IMROPE;
}

/* An empty cache. No call may have more than `rows` tokens. */
bool adapter_start(int length, int rows, int sequences, bool has_flash_attention) {
    struct llama_context_params settings = llama_context_default_params();
    settings.n_ctx = (uint32_t)length;
    settings.n_batch = settings.n_ubatch = (uint32_t)rows;
    settings.n_seq_max = (uint32_t)sequences;
    settings.kv_unified = true;
    if (!has_flash_attention)
        settings.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
    settings.n_threads = settings.n_threads_batch = engine.threads;
    settings.cb_eval = on_node;
    llama_free(engine.context);
    engine.context = llama_init_from_model(engine.model, settings);
    return engine.context != NULL;
}

/* Of tokens, or else of embeddings. */
static bool decode(llama_batch batch, const llama_seq_id *sequences, float *logits) {
    const size_t count = (size_t)batch.n_tokens;
    const size_t width = (size_t)llama_vocab_n_tokens(llama_model_get_vocab(engine.model));
    llama_batch own = llama_batch_init(batch.n_tokens, 0, 1);
    batch.n_seq_id = own.n_seq_id;
    batch.seq_id = own.seq_id;
    batch.logits = own.logits;
    for (size_t i = 0; i < count; i++) {
        batch.n_seq_id[i] = 1;
        batch.seq_id[i][0] = sequences ? sequences[i] : 0;
        batch.logits[i] = 1;
    }
    const bool has_run = llama_decode(engine.context, batch) == 0;
    for (size_t i = 0; has_run && i < count; i++)
        memcpy(logits + i * width, llama_get_logits_ith(engine.context, (int32_t)i),
               width * sizeof *logits);
    llama_batch_free(own);
    return has_run;
}

bool adapter_run_tokens(const llama_token *tokens, const llama_pos *positions,
                        const llama_seq_id *sequences, int count, float *logits) {
    const llama_batch batch = {
        .n_tokens = count, .token = (llama_token *)tokens, .pos = (llama_pos *)positions};
    return decode(batch, sequences, logits);
}

/* Cuts pictures into chunks, with nothing between them. Returns how many there are, or 0. */
int adapter_read_pictures(const char *const *paths, int count) {
    const char *marker = mtmd_default_marker();
    const size_t length = strlen(marker);
    char *text = calloc((size_t)count * length + 1, 1);
    mtmd_bitmap **bitmaps = (mtmd_bitmap **)calloc((size_t)count, sizeof(mtmd_bitmap *));
    if (!text || !bitmaps)
        abort();
    bool is_read = true;
    for (size_t i = 0; i < (size_t)count; i++) {
        memcpy(text + i * length, marker, length + 1);
        bitmaps[i] = mtmd_helper_bitmap_init_from_file(engine.projector, paths[i]);
        is_read &= bitmaps[i] != NULL;
    }
    mtmd_input_chunks_free(engine.chunks);
    engine.chunks = mtmd_input_chunks_init();
    const mtmd_input_text prompt = {.text = text, .parse_special = true};
    is_read = is_read && mtmd_tokenize(engine.projector, engine.chunks, &prompt,
                                       (const mtmd_bitmap **)bitmaps, (size_t)count) == 0;
    for (int i = 0; i < count; i++)
        mtmd_bitmap_free(bitmaps[i]);
    free((void *)bitmaps);
    free(text);
    return is_read ? (int)mtmd_input_chunks_size(engine.chunks) : 0;
}

/* Returns its length. *tokens is NULL for a piece of a picture. */
int adapter_chunk(int index, const llama_token **tokens) {
    const mtmd_input_chunk *chunk = mtmd_input_chunks_get(engine.chunks, (size_t)index);
    size_t count;
    *tokens = mtmd_input_chunk_get_tokens_text(chunk, &count);
    return (int)mtmd_input_chunk_get_n_tokens(chunk);
}

/* Returns the chunk's embeddings, *width for each token, or NULL. The first *own_width of those are
 * the projector's output, and the rest are deepstack features. */
const float *adapter_encode(int index, int *width, int *own_width) {
    *width = llama_model_n_embd_inp(engine.model);
    *own_width = llama_model_n_embd(engine.model);
    const mtmd_input_chunk *chunk = mtmd_input_chunks_get(engine.chunks, (size_t)index);
    return mtmd_encode_chunk(engine.projector, chunk) == 0 ? mtmd_get_output_embd(engine.projector)
                                                           : NULL;
}

/* Runs the chunk that was encoded last, and fills `positions`, [4, count]. Returns how many
 * positions it takes up, or 0. */
int adapter_run_chunk(int index, llama_pos first, llama_pos *positions, float *logits) {
    const mtmd_input_chunk *chunk = mtmd_input_chunks_get(engine.chunks, (size_t)index);
    const size_t count = mtmd_input_chunk_get_n_tokens(chunk);
    for (size_t i = 0; i < count; i++) {
        struct mtmd_decoder_pos at = {(uint32_t)first + (uint32_t)i, 0, 0, 0};
        if (adapter_uses_mrope())
            at = mtmd_image_tokens_get_decoder_pos(mtmd_input_chunk_get_tokens_image(chunk), first,
                                                   i);
        const uint32_t axes[] = {at.t, at.y, at.x, at.z};
        for (size_t axis = 0; axis < 4; axis++)
            positions[axis * count + i] = (llama_pos)axes[axis];
    }
    const llama_batch batch = {.n_tokens = (int32_t)count,
                               .embd = mtmd_get_output_embd(engine.projector),
                               .pos = positions};
    const bool sees_itself = mtmd_decode_use_non_causal(engine.projector, chunk);
    if (sees_itself)
        llama_set_causal_attn(engine.context, false);
    const bool has_run = decode(batch, NULL, logits);
    if (sees_itself)
        llama_set_causal_attn(engine.context, true);
    return has_run ? mtmd_input_chunk_get_n_pos(chunk) : 0;
}
