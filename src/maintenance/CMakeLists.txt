lance_nd_layer(maintenance
  SOURCES
    cleanup.cc cleanup_plan.cc compact.cc compaction_draft.cc compaction_plan.cc compaction_round.cc
    compaction_tiers.cc delete.cc diff.cc field_names.cc fragment_check.cc fragment_output.cc
    info.cc lost_files.cc output_writer.cc permute.cc pin.cc purge.cc purge_mark.cc replacement.cc
    restore.cc rewrite.cc row_digest.cc row_search.cc row_sources.cc sort_order.cc
    suspect_indices.cc tags.cc unused_names.cc verify.cc versions.cc
  USES lance_nd_nd
  TESTS
    compact_test.cc delete_test.cc diff_test.cc history_test.cc holds_test.cc model_test.cc
    purge_test.cc races_test.cc sort_test.cc stalls_test.cc verify_test.cc)
