# Each fuzz_NAME.c is one libFuzzer program, with seeds in seeds/NAME/ and perhaps a dictionary NAME.dict.
#   cmake -B build-fuzz -DCMAKE_C_COMPILER=clang -DSCLOUD_FUZZ=ON
#   cmake --build build-fuzz --target fuzzers && ctest --test-dir build-fuzz -L fuzz
set(SCLOUD_FUZZ_RUNS 20000 CACHE STRING "How many inputs each fuzzer tries under CTest")

add_custom_target(fuzzers)
file(GLOB fuzzers CONFIGURE_DEPENDS fuzz_*.c)
foreach(source ${fuzzers})
    get_filename_component(program ${source} NAME_WE)
    string(REGEX REPLACE "^fuzz_" "" name ${program})
    add_executable(${program} ${source})
    add_dependencies(fuzzers ${program})
    target_link_libraries(${program} PRIVATE common)
    target_link_options(${program} PRIVATE -fsanitize=fuzzer)
    # libFuzzer has no C header to declare its entry points, and assert() must work in every build type.
    target_compile_options(${program} PRIVATE -Wno-missing-prototypes -UNDEBUG)

    # Given a folder, libFuzzer would add its finds to it. Seeds go in as a list of files instead, so every run
    # starts from the same place and only a failing input is written, to the build tree.
    set(arguments -seed=1 -runs=${SCLOUD_FUZZ_RUNS} -max_len=8192 -timeout=60 -verbosity=0 -print_final_stats=1
                  -artifact_prefix=${CMAKE_CURRENT_BINARY_DIR}/${name}-)
    file(GLOB seeds CONFIGURE_DEPENDS seeds/${name}/*)
    if(seeds)
        list(JOIN seeds "," seeds)
        list(APPEND arguments -seed_inputs=${seeds})
    endif()
    file(GLOB dictionary CONFIGURE_DEPENDS ${name}.dict)
    if(dictionary)
        list(APPEND arguments -dict=${dictionary})
    endif()
    add_test(NAME fuzz.${name} COMMAND ${program} ${arguments})
    set_tests_properties(fuzz.${name} PROPERTIES LABELS fuzz TIMEOUT 600)
endforeach()
