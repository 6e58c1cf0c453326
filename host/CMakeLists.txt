# Whoever links lc_host also picks its GPU backend: lc_cuda, or the emulated one in tests.
add_library(lc_host STATIC
    arrays.c
    case/activations.c
    case/align.c
    case/dump_pixels.c
    case/dump_prompt.c
    case/experts.c
    case/likeness.c
    case/markers.c
    case/matching.c
    case/media.c
    case/model_inputs.c
    case/neighbours.c
    case/pair_by_value.c
    case/pairing.c
    case/residuals.c
    case/rows.c
    case/side.c
    case/split.c
    case/suspicions.c
    case/view.c
    case/vision.c
    compare/case_rows.c
    compare/cautions.c
    compare/compare.c
    compare/exact.c
    compare/flatness.c
    compare/inputs.c
    compare/listed.c
    compare/lm_head.c
    compare/measure.c
    compare/noise_gates.c
    compare/onsets.c
    compare/options.c
    compare/parts.c
    compare/per_token.c
    compare/projected.c
    compare/result.c
    compare/router_ties.c
    compare/scan.c
    compare/shard_merge.c
    compare/shard_scan.c
    compare/substance.c
    compare/summary.c
    compare/top_k.c
    compare/verdict.c
    context.c
    diagnose/activation_causes.c
    diagnose/activations.c
    diagnose/causes.c
    diagnose/deepstack.c
    diagnose/diagnose.c
    diagnose/excuses.c
    diagnose/floors.c
    diagnose/logit_causes.c
    diagnose/logit_rows.c
    diagnose/logits.c
    diagnose/near_ties.c
    diagnose/norm_epsilon.c
    diagnose/onset.c
    diagnose/pair_notes.c
    diagnose/pixels/gap.c
    diagnose/pixels/judge.c
    diagnose/pixels/moves.c
    diagnose/pixels/pixels.c
    diagnose/pixels/recipes.c
    diagnose/pixels/replay.c
    diagnose/pixels/sharpness.c
    diagnose/pixels/side.c
    diagnose/pixels/tones.c
    diagnose/position_inputs.c
    diagnose/positions.c
    diagnose/renaming.c
    diagnose/result.c
    diagnose/row_errors.c
    diagnose/row_patterns.c
    diagnose/stream_causes.c
    diagnose/token_edits.c
    diagnose/tokens.c
    diagnose/walk.c
    inputs/check.c
    inputs/check_pixels.c
    inputs/frames.c
    inputs/image_input.c
    inputs/outputs.c
    inputs/positions.c
    inputs/preprocess.c
    inputs/preview.c
    known_row.c
    load_save.c
    model/identify.c
    model/model.c
    model/processor.c
    report/compare_json.c
    report/compare_report.c
    report/compare_text.c
    report/diagnose_report.c
    report/html/chart.c
    report/html/compare_page.c
    report/html/elements.c
    report/html/kl_chart.c
    report/html/kl_maps.c
    report/html/markup.c
    report/html/pixel_views.c
    report/html/steps.c
    report/html/tables.c
    report/html/thumbnail.c
    report/html/verdict.c
    report/json.c
    report/preprocess_report.c
    report/renderers.c
    report/tensors_json.c
    report/tensors_text.c
    report/terminal.c
    tensor_reading.c
    tensors/judge.c
    tensors/keyed.c
    tensors/mistakes.c
    tensors/other_keys.c
    tensors/patterns.c
    tensors/result.c
    tensors/rules.c
    tensors/tensors.c
    tensors/top_k_indices.c)
target_link_libraries(lc_host PUBLIC lc_cpu lc_preprocess lc_golden OpenMP::OpenMP_C)
set_source_files_properties(context.c PROPERTIES
                            COMPILE_DEFINITIONS LC_VERSION_TEXT="${PROJECT_VERSION}")

add_library(lc_shared SHARED $<TARGET_OBJECTS:lc_host>)
target_link_libraries(lc_shared PRIVATE lc_host lc_cuda)
# Hidden visibility misses the locks that OpenMP makes, hence the list of exports.
target_link_options(lc_shared PRIVATE LINKER:--exclude-libs,ALL LINKER:--gc-sections
                    LINKER:--version-script,${PROJECT_SOURCE_DIR}/packaging/exports.map)
set_target_properties(lc_shared PROPERTIES OUTPUT_NAME logitcheck VERSION ${PROJECT_VERSION} SOVERSION 0
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

