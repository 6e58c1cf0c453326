#include "host/diagnose/pair_notes.h"

#include <inttypes.h>
#include <stdlib.h>

static const char *stored_name(const lc_walk *walk, const lc_tensor *port) {
    const lc_record *record = walk->alignment->sides[LC_PORT]->record;
    return walk->stored_names ? walk->stored_names->items[port - record->tensors] : port->name;
}

bool lc_is_paired_by_rule(const lc_walk *walk, const lc_pair *pair) {
    return pair->by == LC_BY_NAME && strcmp(stored_name(walk, pair->port), pair->port->name) != 0;
}

/* One warning serves all that are excused for one reason, as the pairings list them. */
static void warn_of_excuse(const lc_walk *walk, const lc_pair *pair, const lc_row_errors *excused) {
    lc_diagnosis *result = walk->result;
    const bool is_by_position = pair->by == LC_BY_POSITION;
    for (size_t i = 0; i < result->pairing_count; i++)
        if (result->pairings[i].is_excused &&
            (strcmp(result->pairings[i].by, "position") == 0) == is_by_position)
            return;
    lc_add_message(&result->warnings,
                   is_by_position
                       ? "the port's '%s' stands where the golden has '%s', and is off by %.2g; as "
                         "no later step confirms a fault there, it was taken for an extra"
                       : "the port's '%s' was taken to be dumped differently from the golden's "
                         "'%s': it is off by %.2g, and no later step shows that",
                   stored_name(walk, pair->port), pair->golden->name, excused->level.worst);
}

void lc_note_pair(const lc_walk *walk, const lc_pair *pair, const lc_row_errors *excused) {
    static const char *const ways[] = {
        [LC_BY_NAME] = "name", [LC_BY_VALUE] = "value", [LC_BY_POSITION] = "position"};
    lc_diagnosis *result = walk->result;
    if (excused)
        warn_of_excuse(walk, pair, excused);
    lc_pairing_note *notes = lc_grow(result->pairings, result->pairing_count, sizeof *notes);
    result->is_out_of_memory |= !notes;
    if (!notes)
        return;
    result->pairings = notes;
    lc_pairing_note *note = &notes[result->pairing_count++];
    *note = (lc_pairing_note){{strdup(pair->golden->name), strdup(stored_name(walk, pair->port))},
                              lc_is_paired_by_rule(walk, pair) ? "rule" : ways[pair->by],
                              lc_describe_arrangement(&pair->arrangement),
                              pair->residual != 0,
                              excused != NULL};
    result->is_out_of_memory |= !note->names[LC_GOLDEN] || !note->names[LC_PORT];
}

void lc_warn_of_pairing(const lc_walk *walk, const lc_pairing *pairing) {
    lc_messages *warnings = &walk->result->warnings;
    const char *unpaired = NULL, *unused = NULL;
    int64_t paired = 0, unused_count = 0;
    for (int64_t i = pairing->sides[LC_GOLDEN].count; i-- > 0;) {
        const lc_pair *pair = &pairing->pairs[i];
        const bool is_float = lc_dtype_is_float(pair->golden->source.dtype);
        paired += is_float && pair->by;
        unpaired = is_float && !pair->by ? pair->golden->name : unpaired;
    }
    for (int64_t i = pairing->sides[LC_PORT].count; i-- > 0;) {
        const lc_tensor *port = pairing->sides[LC_PORT].items[i];
        const bool is_unused = !pairing->is_taken[i] && lc_dtype_is_float(port->source.dtype);
        unused = is_unused ? stored_name(walk, port) : unused;
        unused_count += is_unused;
    }
    if (unpaired)
        lc_add_message(warnings,
                       "not all of the golden's activations are in the port, such as "
                       "'%s'; --rules maps names",
                       unpaired);
    if (unpaired && unused)
        lc_add_message(warnings, "%" PRId64 " of the port's activations, such as '%s', %s",
                       unused_count, unused,
                       pairing->are_too_many ? "are too many to pair by value"
                                             : "fit the shape of none that is left in the golden");
    if (!pairing->sides[LC_GOLDEN].has_order && paired > 1)
        lc_add_message(
            warnings,
            "no `order` metadata says which activation came first, so they were taken by name");
}
