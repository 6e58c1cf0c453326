/* The stages between a pickle's bytes and a dump's records. */
#ifndef LC_GOLDEN_PICKLE_STAGES_H
#define LC_GOLDEN_PICKLE_STAGES_H

#include "golden/pickle/value.h"

/* machine.c: builds the pickle at the start of `range`, and moves the range past it. */
lc_status lc_unpickle(lc_pickle *pickle, lc_file_range *range, lc_value *root, lc_error *error);

/* globals.c: the list of what a pickle may name. */
lc_status lc_find_global(lc_pickle *pickle, const char *module, const char *name, lc_value *result,
                         lc_error *error);

/* numpy.c */
lc_builder lc_build_numpy_dtype, lc_build_empty_array, lc_build_buffer_array, lc_build_numpy_scalar;
lc_status lc_set_dtype_state(lc_pickled_type *type, lc_value state, lc_error *error);
lc_status lc_set_array_state(lc_pickled_array *array, lc_value state, lc_error *error);

/* torch.c */
lc_builder lc_build_storage, lc_build_tensor_v2, lc_build_tensor_v3, lc_build_parameter,
    lc_build_tensor_with_attributes;

/* numbers.c: appends to a list, and moves long runs of numbers to the scratch file. */
lc_status lc_extend_list(lc_pickle *pickle, lc_values *list, const lc_value *items, size_t count,
                         lc_error *error);

/* numbers.c: stores nested sequences of numbers as an array, if they are rectangular. */
lc_status lc_store_numbers(lc_pickle *pickle, lc_value sequence, lc_stored_array *array,
                           bool *is_array, lc_error *error);

/* steps.c: adds `logits`, if the record's "logits.0", "logits.1"... are the steps of a decoding. */
lc_status lc_join_steps(lc_record *record, int64_t step_count, lc_error *error);

/* records.c */
lc_status lc_add_pickled_records(lc_pickle *pickle, lc_value root, const lc_storages *storages,
                                 lc_error *error);

#endif
