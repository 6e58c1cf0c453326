/* The socket to whatever runs the reference model; python/logitcheck/reference/ is the other end.
 *
 * A message is its length as a native uint64, a JSON object whose "do" is its kind, and then the
 * values that its "shape" announces. Each request ends with `done`, or with `failed` and a message.
 *
 *   case   names the steps and the rows of logits. `done` lists the names of the model's inputs.
 *   input  is one of the golden's inputs, or of the port's.
 *   list   asks for the mistakes that could be made at one step.
 *   run    runs the model, with some mistakes, up to a step or to its end. Meanwhile the model
 * sends `output` with a step's values, or `fetch` for a step that it leaves out. The answer is
 *          `keep`, or `rows`: int64 row numbers, and the float32 values to go on with.
 *          In a survey, an output behind one router has `margins`: for each row, by how much its
 * last chosen expert beat the next, as a share of the typical score. */
#ifndef LC_HOST_DIAGNOSE_REPLAY_CHANNEL_H
#define LC_HOST_DIAGNOSE_REPLAY_CHANNEL_H

#include "golden/json/json_document.h"

typedef struct lc_channel {
    int socket;
    const char *model; /* for messages */
} lc_channel;

/* The status of `failed`. After it, unlike after any other error, the channel can still be used. */
#define LC_MODEL_FAILED LC_ERROR_INCOMPARABLE

cJSON *lc_new_message(const char *kind);
void lc_add_integers(cJSON *message, const char *name, const int64_t *values, int64_t count);

/* Deletes `message`. */
lc_status lc_send_message(const lc_channel *channel, cJSON *message, lc_error *error);
lc_status lc_send_bytes(const lc_channel *channel, const void *bytes, size_t size, lc_error *error);

/* The caller deletes *message, whatever this returns. `message` may be NULL. */
lc_status lc_receive_message(const lc_channel *channel, cJSON **message, lc_error *error);
lc_status lc_receive_bytes(const lc_channel *channel, void *bytes, size_t size, lc_error *error);

/* "" and NaN where a message lacks the field. */
const char *lc_text_field(const cJSON *message, const char *name);
double lc_number_field(const cJSON *message, const char *name);

#endif
