add_custom_target(fuzzers)

function(lance_nd_fuzzer name layer)
  add_executable(${name}_fuzzer ${name}_fuzzer.cc library_leaks.cc)
  target_include_directories(${name}_fuzzer PRIVATE ${PROJECT_SOURCE_DIR}/tests/cpp)
  target_link_libraries(${name}_fuzzer PRIVATE lance_nd_${layer})
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${name}_fuzzer)
endfunction()

lance_nd_fuzzer(data_file file)
lance_nd_fuzzer(manifest maintenance)
lance_nd_fuzzer(deletion_file table)

lance_nd_fuzzer(meaning model)
lance_nd_fuzzer(sql sql)
lance_nd_fuzzer(wkt sql)
lance_nd_fuzzer(encoding_record formats)
target_link_libraries(encoding_record_fuzzer PRIVATE lance_nd_model)
lance_nd_fuzzer(netcdf_header formats)
lance_nd_fuzzer(hdf5_chunk formats)

# The cloud module can only be loaded, so its parsers are built again.
lance_nd_fuzzer(cloud_text base)
foreach(source
    aws/aws_profile azure/azure_account http/certificates http/crypto http/document http/http
    http/protocol_text option_keys settings)
  target_sources(cloud_text_fuzzer PRIVATE ${PROJECT_SOURCE_DIR}/src/store/cloud/${source}.cc)
endforeach()
target_sources(cloud_text_fuzzer PRIVATE ${PROJECT_SOURCE_DIR}/src/store/percent_coding.cc)
target_link_libraries(cloud_text_fuzzer PRIVATE
  CURL::libcurl EXPAT::EXPAT OpenSSL::Crypto nlohmann_json::nlohmann_json)

add_library(storage_mutator STATIC storage_mutator.cc)
target_link_libraries(storage_mutator PUBLIC lance_nd_file)
# Its own coverage would only mislead the fuzzers.
target_compile_options(storage_mutator PRIVATE -fno-sanitize=fuzzer-no-link)
target_link_libraries(data_file_fuzzer PRIVATE storage_mutator)
target_link_libraries(manifest_fuzzer PRIVATE storage_mutator)
