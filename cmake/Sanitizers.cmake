# LANCE_ND_SANITIZER=address is ASan and UBSan, with libFuzzer's coverage; thread is TSan.

set(LANCE_ND_SANITIZER "" CACHE STRING "address, thread or nothing")
if(LANCE_ND_SANITIZER STREQUAL "address")
  add_compile_options(-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
elseif(LANCE_ND_SANITIZER STREQUAL "thread")
  add_compile_options(-fsanitize=thread)
  add_link_options(-fsanitize=thread)
elseif(LANCE_ND_SANITIZER)
  message(FATAL_ERROR "LANCE_ND_SANITIZER is '${LANCE_ND_SANITIZER}', not address or thread")
endif()

if(LANCE_ND_SANITIZER)
  add_compile_options(-gline-tables-only -Wno-deprecated-declarations)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  # As one unit, a layer also shows whether any two of its private names clash.
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
else()
  # With a sanitizer, a library gets the runtime from the program that loads it.
  set(lance_nd_no_undefined LINKER:--no-undefined)
endif()
