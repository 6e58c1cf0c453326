#include "golden/llama/unconvert.h"

#include "golden/llama/gguf_names.h"
#include "golden/name_index.h"
#include "golden/quant/encoding.h"
#include "golden/reader.h"

#include <stdio.h>
#include <stdlib.h>

#define MAX_PIECES 3
#define MAX_VISION_LAYERS 256

/* Rows of borrowed sources. Several sources take turns, each with `run` rows. */
typedef struct view {
    lc_decoder base;
    lc_source pieces[MAX_PIECES];
    int64_t piece_count, run;
    int64_t first_row;
    int64_t head_size; /* unless 0, a head's two halves are stored as alternate rows */
    float addend;
} view;

static lc_status decode_view(const lc_decoder *base, int64_t row, int64_t column, int64_t count,
                             float *values, lc_error *error) {
    const view *self = (const view *)base;
    if (self->head_size) {
        const int64_t place = row % self->head_size, half = self->head_size / 2;
        row += place % half * 2 + place / half - place;
    }
    const int64_t turn = row / self->run,
                  own_row =
                      self->first_row + turn / self->piece_count * self->run + row % self->run;
    LC_TRY(lc_source_read_floats(&self->pieces[turn % self->piece_count],
                                 own_row * base->row_length + column, count, values, error));
    for (int64_t i = 0; i < count && self->addend != 0; i++)
        values[i] += self->addend;
    return LC_OK;
}

typedef struct unconverter {
    lc_record *gguf;
    const char *architecture;
    lc_name_index index;
    bool *is_used;
    lc_record renamed;
} unconverter;

bool lc_is_gguf_model(const lc_dump *dump) {
    return dump && lc_is_format(dump->format, LC_FORMAT_GGUF) &&
           lc_record_metadata(dump->records, "general.architecture");
}

bool lc_is_gguf_projector(const lc_dump *dump) {
    return lc_is_gguf_model(dump) &&
           strcmp(lc_record_metadata(dump->records, "general.architecture"), "clip") == 0;
}

static bool is_among(const char *word, const char *const *words) {
    while (*words && strcmp(word, *words) != 0)
        words++;
    return *words != NULL;
}

/* The file numbers the deepstack mergers by their vision layer, and the original from 0. */
static int number_in_file(const unconverter *self, const char *before, int layer) {
    if (strcmp(before, "v.deepstack.") != 0)
        return layer;
    int number = 0;
    for (int seen = 0; number < MAX_VISION_LAYERS; number++)
        if (lc_find_name(&self->index, "v.deepstack.%d.fc1.weight", number) && seen++ == layer)
            break;
    return number;
}

/* Of the names that the file has, the first with the original's shape, or else the first. */
static const lc_tensor *find_stored(const unconverter *self, const lc_gguf_names *names,
                                    const lc_shape *shape) {
    const lc_tensor *first = NULL;
    for (int i = 0; i < names->count; i++) {
        const char *before = names->names[i].before, *after = names->names[i].after;
        const lc_tensor *found = after ? lc_find_name(&self->index, "%s%d%s%s%s", before,
                                                      number_in_file(self, before, names->layer),
                                                      *after ? "." : "", after, names->ending)
                                       : lc_find_name(&self->index, "%s%s", before, names->ending);
        if (found && lc_shapes_equal(&found->shape, shape))
            return found;
        first = first ? first : found;
    }
    return first;
}

static int64_t find_head_size(const unconverter *self, const lc_tensor *stored) {
    static const char *const reordering[] = {"llama",   "granite",  "granitemoe",
                                             "smollm3", "mistral3", NULL};
    const bool is_keys = strstr(stored->name, ".attn_k.") != NULL;
    if (!is_among(self->architecture, reordering) ||
        (!is_keys && !strstr(stored->name, ".attn_q.")) || !stored->shape.rank)
        return 0;
    char key[64];
    snprintf(key, sizeof key, "%s.attention.head_count_kv", self->architecture);
    if (!is_keys || !lc_record_metadata(self->gguf, key))
        key[strlen(key) - strlen("_kv")] = '\0';
    const char *text = lc_record_metadata(self->gguf, key);
    const int64_t heads = text ? strtol(text, NULL, 10) : 0, rows = stored->shape.sizes[0];
    return heads > 0 && heads <= rows && rows % (2 * heads) == 0 ? rows / heads : 0;
}

/* These models multiply by one plus a norm's weight, and the converter adds that one. */
static bool has_one_added(const unconverter *self, const lc_tensor *stored) {
    static const char *const adding[] = {"gemma", "gemma2", "gemma3", "qwen35", "qwen35moe", NULL};
    return is_among(self->architecture, adding) && lc_has_suffix(stored->name, "norm.weight");
}

static lc_status add_view(unconverter *self, const char *name, const lc_shape *shape, view settings,
                          const lc_tensor *const *pieces, lc_error *error) {
    view *state = malloc(sizeof *state);
    if (!state)
        return lc_out_of_memory(error);
    *state = settings;
    state->base.decode = decode_view;
    state->base.destroy = free;
    const lc_encoding *encoding = lc_encoding_of(&pieces[0]->source);
    state->base.encoding = encoding ? *encoding : (lc_encoding){.stored = pieces[0]->source.dtype};
    for (; state->piece_count < MAX_PIECES && pieces[state->piece_count]; state->piece_count++) {
        state->pieces[state->piece_count] = pieces[state->piece_count]->source;
        self->is_used[pieces[state->piece_count] - self->gguf->tensors] = true;
    }
    const lc_source source = lc_decoded_source(&state->base);
    return lc_record_add_tensor(&self->renamed, name, shape, &source, error);
}

/* A projector has q, k and v apart, and a patch's kernel once for each frame. */
static lc_status join_pieces(unconverter *self, const lc_tensor *original,
                             const lc_gguf_names *names, const lc_tensor *stored, lc_error *error) {
    const lc_tensor *pieces[MAX_PIECES] = {
        stored, stored ? lc_find_name(&self->index, "%s.1", stored->name) : NULL};
    for (int i = 0; i < MAX_PIECES && !stored; i++)
        pieces[i] = lc_find_name(&self->index, "v.blk.%d.attn_%c%s", names->layer, "qkv"[i],
                                 names -> ending);
    const lc_shape *shape = &original->shape;
    const int count = stored ? 2 : 3;
    for (int i = 0; i < count; i++)
        if (!pieces[i] || lc_shape_count(&pieces[i]->shape) * count != lc_shape_count(shape))
            return LC_OK;
    const int64_t length =
        stored ? shape->sizes[3] * shape->sizes[4] : lc_shape_count(shape) / count;
    return add_view(self, original->name, shape, (view){.base.row_length = length, .run = 1},
                    pieces, error);
}

static lc_status add_counterpart(unconverter *self, const lc_tensor *original, lc_error *error) {
    const lc_gguf_names names = lc_find_gguf_names(original->name);
    const lc_tensor *stored = find_stored(self, &names, &original->shape);
    if (!lc_shape_count(&original->shape) || (stored && !lc_shape_count(&stored->shape)))
        return LC_OK;
    if (stored ? original->shape.rank == 5 && stored->shape.rank == 4
               : names.count && strstr(original->name, ".attn.qkv."))
        return join_pieces(self, original, &names, stored, error);
    if (!stored ||
        (names.expert >= 0 && (stored->shape.rank != 3 || names.expert >= stored->shape.sizes[0])))
        return LC_OK;
    const int64_t *sizes = stored->shape.sizes;
    const lc_shape shape = names.expert < 0 ? stored->shape : (lc_shape){2, {sizes[1], sizes[2]}};
    view settings = {.run = INT64_MAX,
                     .first_row = names.expert < 0 ? 0 : names.expert * sizes[1],
                     .head_size = find_head_size(self, stored),
                     .addend = has_one_added(self, stored) ? -1 : 0};
    settings.base.row_length =
        settings.head_size ? lc_shape_count(&shape) / sizes[0] : lc_shape_count(&shape);
    settings.base.row_length = names.expert < 0 ? settings.base.row_length : sizes[2];
    return add_view(self, original->name, &shape, settings, (const lc_tensor *[]){stored, NULL},
                    error);
}

static lc_status rename_all(unconverter *self, const lc_record *original, lc_record *parts,
                            lc_error *error) {
    lc_record *gguf = self->gguf;
    LC_TRY(lc_index_names(gguf, &self->index, error));
    for (size_t i = 0; i < original->tensor_count; i++)
        LC_TRY(add_counterpart(self, &original->tensors[i], error));
    for (size_t i = 0; i < gguf->tensor_count; i++) {
        lc_tensor *tensor = &gguf->tensors[i];
        /* The converter computes the rotary tables from the config. */
        const bool goes =
            self->is_used[i] || strncmp(tensor->name, "rope_f", strlen("rope_f")) == 0;
        LC_TRY(lc_record_take_tensor(goes ? parts : &self->renamed, tensor->name, tensor, error));
    }
    lc_record_swap_tensors(gguf, &self->renamed);
    return lc_check_record_names(gguf, error);
}

lc_status lc_unconvert(lc_record *gguf, const lc_record *original, lc_record *parts,
                       lc_error *error) {
    unconverter self = {gguf, lc_record_metadata(gguf, "general.architecture"),
                        .is_used = lc_allocate((int64_t)gguf->tensor_count, sizeof(bool))};
    const lc_status status =
        self.is_used ? rename_all(&self, original, parts, error) : lc_out_of_memory(error);
    free(self.is_used);
    free(self.index.sorted);
    lc_record_free(&self.renamed);
    return status;
}
