/* The one map from the golden's positions to the port's, which serves logits, position ids and
 * activations alike.
 *
 * A *position* counts a side's own tokens, padding included. Two sides are matched by the order of
 * their real tokens, so padding and batches make no difference. A port cannot excuse a row by
 * leaving it out; it can only say where it starts. */
#ifndef LC_HOST_CASE_ALIGN_H
#define LC_HOST_CASE_ALIGN_H

#include "host/case/vision.h"

/* Why a port may work differently from some position on. */
typedef enum lc_onset {
    LC_NO_ONSET,
    LC_ONSET_DECODING, /* the golden's second call */
    LC_ONSET_CALL,     /* the port's, which decodes or takes the next chunk */
    LC_ONSET_WINDOW /* the first position that the golden's `attention_window` hides a token from */
} lc_onset;

/* One position of the golden. */
typedef struct lc_place {
    int64_t token, next_token; /* -1 when unknown */
    int64_t port_position;     /* -1 for padding, for what is skipped and what the port lacks */
    int64_t row, port_row;     /* of the logits; -1 where that side has none to compare */
    lc_row_kind kind;
    lc_onset onset;
} lc_place;

/* The real tokens of one side, without what is no difference between the two. */
typedef struct lc_token_list {
    int64_t *ids;
    int64_t count;
} lc_token_list;

typedef struct lc_alignment {
    const lc_sequence *sides[LC_ROLE_COUNT];
    int64_t lengths[LC_ROLE_COUNT];      /* in positions; 0 where nothing tells */
    int64_t first_rows[LC_ROLE_COUNT];   /* the position of each side's first computed row */
    lc_place *places;                    /* for the golden's length */
    lc_token_list tokens[LC_ROLE_COUNT]; /* both empty unless both sides have tokens */
    lc_vision_ids vision;
    int64_t prefill_rows;  /* as a position of the golden; 0 unless later ones were decoded */
    int64_t padding_rows;  /* among the golden's logits */
    int64_t reached_rows;  /* the --token-size that would end with the port */
    int64_t lacking_count; /* real positions past the end of the port, unless they are skipped */
    bool lacks_rows;       /* the port, of its logits */
    bool has_padding;      /* on either side */
    bool is_identity;      /* both sides hold one prompt, with each token at the same position */

    lc_messages failures; /* what is wrong with the port's tokens or number of rows */
    lc_messages warnings;
} lc_alignment;

/* A golden that contradicts itself is an error. `model_ids` is as for lc_find_vision_ids().
 * `alignment` starts zeroed, and borrows both sequences. Free it whatever this returns. */
lc_status lc_align(const lc_sequence *golden, const lc_sequence *port,
                   const lc_compare_options *options, const int64_t *model_ids,
                   lc_alignment *alignment, lc_error *error);
void lc_free_alignment(lc_alignment *alignment);

/* llama.cpp's raw dump holds only the row after the last token. For such a port, cuts the golden to
 * that row too, and says so in `notes`. It changes nothing that the sequence points to. */
void lc_cut_golden_to_last_row(lc_sequence *golden, const lc_side *port, lc_messages *notes);

#endif
