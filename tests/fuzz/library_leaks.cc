// UDUNITS loses a name's few bytes when it meets a syntax error, and a caller cannot free them.
// Units reach it from records and from SQL, so every fuzzer is linked with this.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __lsan_default_suppressions() { return "leak:^utlex$"; }
