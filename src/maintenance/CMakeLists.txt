lance_nd_layer(maintenance
  SOURCES
    cleanup.cc compact.cc compaction_draft.cc compaction_plan.cc delete.cc info.cc restore.cc
    rewrite.cc versions.cc
  USES lance_nd_nd
  TESTS compact_test.cc delete_test.cc history_test.cc model_test.cc races_test.cc)
