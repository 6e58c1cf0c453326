/* What programs that were built against a release rely on, on 64-bit Linux. It compiles and links
 * only while all of it holds. Lines may be added; changing one breaks those programs. */
#include <logitcheck/logitcheck.h>

#include <stdio.h>

#define VALUE(name, value) _Static_assert((name) == (value), #name)
#define MEMBER(type, name, offset, bytes)                                                          \
    _Static_assert(offsetof(type, name) == (offset) &&                                             \
                       sizeof(__typeof__(((type *)0)->name)) == (bytes),                           \
                   #name)
#define FIXED_SIZE(type, bytes) _Static_assert(sizeof(type) == (bytes), #type)
#define FUNCTION(result, name, ...) result (*const pinned_##name)(__VA_ARGS__) = name

VALUE(LC_UNSET, -1);
VALUE(LC_OK, 0);
VALUE(LC_ERROR_ARGUMENT, 1);
VALUE(LC_ERROR_IO, 2);
VALUE(LC_ERROR_FORMAT, 3);
VALUE(LC_ERROR_LIMIT, 4);
VALUE(LC_ERROR_INCOMPARABLE, 5);
VALUE(LC_ERROR_MEMORY, 6);
VALUE(LC_ERROR_DEVICE, 7);

VALUE(LC_DTYPE_F32, 0);
VALUE(LC_DTYPE_BF16, 1);
VALUE(LC_DTYPE_F16, 2);
VALUE(LC_DTYPE_F64, 3);
VALUE(LC_DTYPE_BOOL, 4);
VALUE(LC_DTYPE_U8, 5);
VALUE(LC_DTYPE_I8, 6);
VALUE(LC_DTYPE_U16, 7);
VALUE(LC_DTYPE_I16, 8);
VALUE(LC_DTYPE_U32, 9);
VALUE(LC_DTYPE_I32, 10);
VALUE(LC_DTYPE_U64, 11);
VALUE(LC_DTYPE_I64, 12);
VALUE(LC_DTYPE_F8_E4M3, 13);
VALUE(LC_DTYPE_F8_E5M2, 14);
VALUE(LC_DTYPE_F8_E4M3FNUZ, 15);
VALUE(LC_DTYPE_F8_E5M2FNUZ, 16);
VALUE(LC_DTYPE_F8_E8M0, 17);
VALUE(LC_DTYPE_F4_PACKED, 18);
VALUE(LC_DTYPE_F6_E2M3_PACKED, 19);
VALUE(LC_DTYPE_F6_E3M2_PACKED, 20);
VALUE(LC_DTYPE_C64_PARTS, 21);

VALUE(LC_MEMORY_HOST, 0);
VALUE(LC_MEMORY_CUDA, 1);

VALUE(LC_DEVICE_AUTO, 0);
VALUE(LC_DEVICE_CPU, 1);
VALUE(LC_DEVICE_CUDA, 2);

VALUE(LC_ISA_BEST, 0);
VALUE(LC_ISA_PLAIN, 1);
VALUE(LC_ISA_AVX2, 2);
VALUE(LC_ISA_AVX512, 3);
VALUE(LC_ISA_NEON, 4);

VALUE(LC_REPORT_TEXT, 0);
VALUE(LC_REPORT_JSON, 1);

VALUE(LC_IMAGE_BACKEND_TORCHVISION, 0);
VALUE(LC_IMAGE_BACKEND_PIL, 1);
VALUE(LC_IMAGE_BACKEND_PIL13, 2);

VALUE(LC_LAYOUT_PATCHES, 0);
VALUE(LC_LAYOUT_MAXTEXT, 1);
VALUE(LC_LAYOUT_CTHW, 2);

MEMBER(lc_array, size, 0, 8);
MEMBER(lc_array, name, 8, 8);
MEMBER(lc_array, data, 16, 8);
MEMBER(lc_array, dtype, 24, 4);
MEMBER(lc_array, rank, 28, 4);
MEMBER(lc_array, shape, 32, 64);
MEMBER(lc_array, memory, 96, 4);

MEMBER(lc_error, status, 0, 4);
MEMBER(lc_error, message, 4, 1024);
FIXED_SIZE(lc_error, 1028);

MEMBER(lc_options, size, 0, 8);
MEMBER(lc_options, threads, 8, 4);
MEMBER(lc_options, device, 12, 4);
MEMBER(lc_options, device_index, 16, 4);
MEMBER(lc_options, max_isa, 20, 4);
MEMBER(lc_options, map_files, 24, 1);
MEMBER(lc_options, progress, 32, 8);
MEMBER(lc_options, progress_user, 40, 8);
MEMBER(lc_options, raw_dtype, 48, 4);
MEMBER(lc_options, raw_rank, 52, 4);
MEMBER(lc_options, raw_shape, 56, 64);

MEMBER(lc_logits, size, 0, 8);
MEMBER(lc_logits, path, 8, 8);
MEMBER(lc_logits, data, 16, 8);
MEMBER(lc_logits, dtype, 24, 4);
MEMBER(lc_logits, memory, 28, 4);
MEMBER(lc_logits, batch, 32, 8);
MEMBER(lc_logits, rows, 40, 8);
MEMBER(lc_logits, vocab, 48, 8);
MEMBER(lc_logits, row_stride, 56, 8);
MEMBER(lc_logits, batch_stride, 64, 8);
MEMBER(lc_logits, tokens, 72, 8);
MEMBER(lc_logits, attention_mask, 80, 8);
MEMBER(lc_logits, dump, 88, 8);

MEMBER(lc_compare_options, size, 0, 8);
MEMBER(lc_compare_options, max_kl_div, 8, 8);
MEMBER(lc_compare_options, max_mean_kl, 16, 8);
MEMBER(lc_compare_options, atol, 24, 8);
MEMBER(lc_compare_options, rtol, 32, 8);
MEMBER(lc_compare_options, model, 40, 8);
MEMBER(lc_compare_options, mask_ids, 48, 8);
MEMBER(lc_compare_options, mask_id_count, 56, 8);
MEMBER(lc_compare_options, no_mask, 64, 1);
MEMBER(lc_compare_options, skip_masked, 65, 1);
MEMBER(lc_compare_options, tokens, 72, 8);
MEMBER(lc_compare_options, token_count, 80, 8);
MEMBER(lc_compare_options, skip_first_token, 88, 1);
MEMBER(lc_compare_options, token_size, 96, 8);
MEMBER(lc_compare_options, clip_logits_epsilon, 104, 8);
MEMBER(lc_compare_options, top_k, 112, 4);
MEMBER(lc_compare_options, tokenizer, 120, 8);
MEMBER(lc_compare_options, stream, 128, 8);
MEMBER(lc_compare_options, lm_head, 136, 8);
MEMBER(lc_compare_options, port_lm_head, 144, 8);
MEMBER(lc_compare_options, logit_scale, 152, 8);
MEMBER(lc_compare_options, soft_cap, 160, 8);
MEMBER(lc_compare_options, accept_lower_bound, 168, 1);
MEMBER(lc_compare_options, noise_floor, 176, 8);
MEMBER(lc_compare_options, noise_floor_set, 184, 8);
MEMBER(lc_compare_options, precision, 192, 8);

MEMBER(lc_case_summary, size, 0, 8);
MEMBER(lc_case_summary, passed, 8, 1);
MEMBER(lc_case_summary, rows, 16, 8);
MEMBER(lc_case_summary, vocab, 24, 8);
MEMBER(lc_case_summary, compared_rows, 32, 8);
MEMBER(lc_case_summary, max_kl, 40, 8);
MEMBER(lc_case_summary, max_kl_row, 48, 8);
MEMBER(lc_case_summary, mean_kl, 56, 8);
MEMBER(lc_case_summary, max_abs_diff, 64, 8);

MEMBER(lc_diagnose_options, size, 0, 8);
MEMBER(lc_diagnose_options, model, 8, 8);
MEMBER(lc_diagnose_options, noise_floor, 16, 8);
MEMBER(lc_diagnose_options, image, 24, 8);
MEMBER(lc_diagnose_options, rules, 32, 8);
MEMBER(lc_diagnose_options, tokenizer, 40, 8);
MEMBER(lc_diagnose_options, compare, 48, 8);
MEMBER(lc_diagnose_options, replay, 56, 8);

MEMBER(lc_replay_options, size, 0, 8);
MEMBER(lc_replay_options, socket, 8, 4);
MEMBER(lc_replay_options, model, 16, 8);
MEMBER(lc_replay_options, budget, 24, 8);

MEMBER(lc_cause_entry, id, 0, 8);
MEMBER(lc_cause_entry, stage, 8, 8);
MEMBER(lc_cause_entry, advice, 16, 8);

MEMBER(lc_image, size, 0, 8);
MEMBER(lc_image, path, 8, 8);
MEMBER(lc_image, encoded, 16, 8);
MEMBER(lc_image, encoded_size, 24, 8);
MEMBER(lc_image, rgb, 32, 8);
MEMBER(lc_image, height, 40, 8);
MEMBER(lc_image, width, 48, 8);
MEMBER(lc_image, row_stride, 56, 8);

MEMBER(lc_grid, t, 0, 8);
MEMBER(lc_grid, h, 8, 8);
MEMBER(lc_grid, w, 16, 8);
FIXED_SIZE(lc_grid, 24);

MEMBER(lc_preprocess_options, size, 0, 8);
MEMBER(lc_preprocess_options, model, 8, 8);
MEMBER(lc_preprocess_options, backend, 16, 4);
MEMBER(lc_preprocess_options, layout, 20, 4);
MEMBER(lc_preprocess_options, min_pixels, 24, 8);
MEMBER(lc_preprocess_options, max_pixels, 32, 8);
MEMBER(lc_preprocess_options, exif, 40, 1);
MEMBER(lc_preprocess_options, video, 41, 1);
MEMBER(lc_preprocess_options, keep_all_frames, 42, 1);
MEMBER(lc_preprocess_options, fps, 48, 8);
MEMBER(lc_preprocess_options, tokens, 56, 8);
MEMBER(lc_preprocess_options, token_count, 64, 8);

MEMBER(lc_prompt, size, 0, 8);
MEMBER(lc_prompt, tokens, 8, 8);
MEMBER(lc_prompt, attention_mask, 16, 8);
MEMBER(lc_prompt, batch, 24, 8);
MEMBER(lc_prompt, length, 32, 8);
MEMBER(lc_prompt, image_grids, 40, 8);
MEMBER(lc_prompt, image_count, 48, 8);
MEMBER(lc_prompt, video_grids, 56, 8);
MEMBER(lc_prompt, video_count, 64, 8);
MEMBER(lc_prompt, seconds_per_grid, 72, 8);

MEMBER(lc_shard_states, bytes, 0, 8);
MEMBER(lc_shard_states, size, 8, 8);
FIXED_SIZE(lc_shard_states, 16);

MEMBER(lc_tensor_set, size, 0, 8);
MEMBER(lc_tensor_set, path, 8, 8);
MEMBER(lc_tensor_set, arrays, 16, 8);
MEMBER(lc_tensor_set, array_count, 24, 8);
MEMBER(lc_tensor_set, metadata, 32, 8);

MEMBER(lc_tensors_options, size, 0, 8);
MEMBER(lc_tensors_options, atol, 8, 8);
MEMBER(lc_tensors_options, rtol, 16, 8);
MEMBER(lc_tensors_options, max_error_ratio, 24, 8);
MEMBER(lc_tensors_options, max_ulp, 32, 8);
MEMBER(lc_tensors_options, rules, 40, 8);
MEMBER(lc_tensors_options, strict_dtype, 48, 1);
MEMBER(lc_tensors_options, stream, 56, 8);

FUNCTION(void, lc_arrays_free, lc_arrays **);
FUNCTION(size_t, lc_arrays_count, const lc_arrays *);
FUNCTION(lc_status, lc_arrays_at, const lc_arrays *, size_t, lc_array *, lc_error *);
FUNCTION(lc_status, lc_arrays_find, const lc_arrays *, const char *, lc_array *, lc_error *);
FUNCTION(const char *, lc_arrays_metadata_key, const lc_arrays *, size_t);
FUNCTION(const char *, lc_arrays_warning, const lc_arrays *, size_t);
FUNCTION(const char *, lc_arrays_metadata, const lc_arrays *, const char *);
FUNCTION(lc_status, lc_arrays_save, const lc_arrays *, const char *, lc_error *);
FUNCTION(lc_status, lc_load, lc_context *, const char *, lc_arrays **, lc_error *);
FUNCTION(const lc_arrays *, lc_arrays_next_case, const lc_arrays *);
FUNCTION(lc_status, lc_save, const char *, const lc_array *, size_t, const char *const *, void *,
         lc_error *);
FUNCTION(const char *, lc_reserved_name, size_t);
FUNCTION(lc_status, lc_open, lc_context **, const lc_options *, lc_error *);
FUNCTION(void, lc_close, lc_context **);
FUNCTION(void, lc_free, void *);
FUNCTION(lc_status, lc_count_gpus, int *, lc_error *);
FUNCTION(void, lc_add_cuda_versions, lc_error *);
FUNCTION(lc_status, lc_comparison_add_warning, lc_comparison *, const char *, lc_error *);
FUNCTION(lc_status, lc_tensor_comparison_add_warning, lc_tensor_comparison *, const char *,
         lc_error *);
FUNCTION(lc_status, lc_diagnosis_add_warning, lc_diagnosis *, const char *, lc_error *);
FUNCTION(lc_status, lc_comparison_check_strict, const lc_comparison *, lc_error *);
FUNCTION(lc_status, lc_tensor_comparison_check_strict, const lc_tensor_comparison *, lc_error *);
FUNCTION(lc_status, lc_diagnosis_check_strict, const lc_diagnosis *, lc_error *);
FUNCTION(const char *, lc_version, void);
FUNCTION(const char *, lc_folder_suffix, size_t);
FUNCTION(lc_status, lc_compare, lc_context *, const lc_logits *, const lc_logits *,
         const lc_compare_options *, lc_comparison **, lc_error *);
FUNCTION(void, lc_comparison_free, lc_comparison **);
FUNCTION(bool, lc_comparison_passed, const lc_comparison *);
FUNCTION(bool, lc_comparison_is_inconclusive, const lc_comparison *);
FUNCTION(size_t, lc_comparison_case_count, const lc_comparison *);
FUNCTION(lc_status, lc_comparison_summary, const lc_comparison *, size_t, lc_case_summary *,
         lc_error *);
FUNCTION(const char *, lc_per_token_name, size_t);
FUNCTION(lc_status, lc_comparison_per_token, const lc_comparison *, size_t, const char *, double *,
         size_t, lc_error *);
FUNCTION(lc_status, lc_comparison_report, const lc_comparison *, lc_report_format, char **,
         lc_error *);
FUNCTION(lc_status, lc_diagnose, lc_context *, const char *, const char *,
         const lc_diagnose_options *, lc_diagnosis **, lc_error *);
FUNCTION(lc_status, lc_diagnose_sets, lc_context *, const lc_tensor_set *, const lc_tensor_set *,
         const lc_diagnose_options *, lc_diagnosis **, lc_error *);
FUNCTION(const lc_comparison *, lc_diagnosis_logits, const lc_diagnosis *);
FUNCTION(const lc_cause_entry *, lc_cause_at, size_t);
FUNCTION(void, lc_diagnosis_free, lc_diagnosis **);
FUNCTION(bool, lc_diagnosis_passed, const lc_diagnosis *);
FUNCTION(const char *, lc_diagnosis_stage, const lc_diagnosis *);
FUNCTION(const char *, lc_diagnosis_cause, const lc_diagnosis *, size_t);
FUNCTION(lc_status, lc_diagnosis_report, const lc_diagnosis *, lc_report_format, char **,
         lc_error *);
FUNCTION(lc_status, lc_preprocess, lc_context *, const lc_image *, size_t,
         const lc_preprocess_options *, lc_arrays **, lc_error *);
FUNCTION(lc_status, lc_convert_layout, const char *, lc_grid, lc_layout, const float *, size_t,
         lc_layout, float *, lc_error *);
FUNCTION(lc_status, lc_positions, const char *, const lc_prompt *, lc_arrays **, lc_error *);
FUNCTION(lc_status, lc_scan_shard, lc_context *, const lc_logits *, const lc_logits *, int64_t,
         int64_t, int64_t, const lc_compare_options *, lc_shard_states *, lc_error *);
FUNCTION(lc_status, lc_merge_shards, lc_context *, const lc_logits *, const lc_shard_states *,
         size_t, const lc_compare_options *, lc_comparison **, lc_error *);
FUNCTION(lc_status, lc_compare_tensors, lc_context *, const lc_tensor_set *, const lc_tensor_set *,
         const lc_tensors_options *, lc_tensor_comparison **, lc_error *);
FUNCTION(void, lc_tensor_comparison_free, lc_tensor_comparison **);
FUNCTION(bool, lc_tensor_comparison_passed, const lc_tensor_comparison *);
FUNCTION(lc_status, lc_tensor_comparison_report, const lc_tensor_comparison *, lc_report_format,
         char **, lc_error *);
FUNCTION(lc_status, lc_load_weights, lc_context *, const char *, const char *, lc_arrays **,
         lc_error *);

VALUE(LC_REPORT_COLOURED_TEXT, 2);
VALUE(LC_REPORT_HTML, 3);
VALUE(LC_REMARK_NOTE, 0);
VALUE(LC_REMARK_UNTESTED, 1);
VALUE(LC_REMARK_OBSTACLE, 2);

MEMBER(lc_engine_check_options, model, 8, 8);
MEMBER(lc_engine_check_options, max_quantisation_kl, 16, 8);
MEMBER(lc_engine_check_options, accept_lower_bound, 24, 1);

MEMBER(lc_probe, name, 8, 8);
MEMBER(lc_probe, port, 16, 8);
MEMBER(lc_probe, golden, 24, 8);
MEMBER(lc_probe, on_weights, 32, 8);
MEMBER(lc_probe, on_pixels, 40, 8);
MEMBER(lc_probe, floor, 48, 8);
MEMBER(lc_probe, quantised_floor, 56, 8);
MEMBER(lc_probe, model_folder, 64, 8);
MEMBER(lc_probe, image, 72, 8);
MEMBER(lc_probe, reading, 80, 8);
MEMBER(lc_probe, replay, 88, 8);

FUNCTION(lc_status, lc_engine_check_open, const lc_engine_check_options *, lc_engine_check **,
         lc_error *);
FUNCTION(void, lc_engine_check_free, lc_engine_check **);
FUNCTION(lc_status, lc_engine_check_describe, lc_engine_check *, const char *, const char *,
         const char *, lc_error *);
FUNCTION(lc_status, lc_engine_check_add_weights, lc_engine_check *, lc_context *, const char *,
         const char *, bool *, lc_error *);
FUNCTION(lc_status, lc_engine_check_add_probe, lc_engine_check *, lc_context *, const lc_probe *,
         lc_error *);
FUNCTION(lc_status, lc_engine_check_add_remark, lc_engine_check *, lc_remark, const char *,
         lc_error *);
FUNCTION(lc_status, lc_find_nearest_dump, lc_context *, const char *, const char *const *, size_t,
         bool, size_t *, lc_error *);
FUNCTION(bool, lc_engine_check_passed, const lc_engine_check *);
FUNCTION(const char *, lc_engine_check_obstacle, const lc_engine_check *);
FUNCTION(lc_status, lc_engine_check_check_strict, const lc_engine_check *, lc_error *);
FUNCTION(lc_status, lc_engine_check_report, const lc_engine_check *, lc_report_format, char **,
         lc_error *);

int main(void) {
    return puts(pinned_lc_version()) < 0;
}
