cmake_minimum_required(VERSION 3.20)
project(scloud VERSION 0.1.0 LANGUAGES C DESCRIPTION "Starts and stops cloud nodes for Slurm")

option(BUILD_TESTING "Build the tests" ON)
option(SCLOUD_WERROR "Treat warnings as errors" OFF)
option(SCLOUD_FUZZ "Build the fuzzers, and everything with ASan and UBSan; needs clang" OFF)
set(SCLOUD_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
# Otherwise a function of ours replaces a library's own of the same name: libconfig has a strbuf_release too.
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE SCLOUD_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wno-format-nonliteral -Wstrict-prototypes
                    -Wmissing-prototypes -Wvla -Wno-missing-field-initializers -fstack-protector-strong)
# Loading libcurl takes longer than a hook may, so a program links only the libraries that it calls.
add_link_options(-Wl,--as-needed)
if(SCLOUD_WERROR)
    add_compile_options(-Werror)
endif()
if(SCLOUD_FUZZ)
    if(NOT CMAKE_C_COMPILER_ID MATCHES "Clang" OR NOT BUILD_TESTING)
        message(FATAL_ERROR "SCLOUD_FUZZ needs BUILD_TESTING and clang; configure with -DCMAKE_C_COMPILER=clang")
    endif()
    set(SCLOUD_SANITIZE address,undefined)
    add_compile_options(-fsanitize=fuzzer-no-link)
endif()
if(SCLOUD_SANITIZE)
    add_compile_options(-fsanitize=${SCLOUD_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${SCLOUD_SANITIZE})
endif()

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(LIBS REQUIRED IMPORTED_TARGET libcurl json-c libconfig sqlite3 libcrypto expat yaml-0.1 inih)

file(GLOB_RECURSE common_sources CONFIGURE_DEPENDS common/*.c)
add_library(common STATIC ${common_sources})
target_include_directories(common PUBLIC common)
target_link_libraries(common PUBLIC PkgConfig::LIBS Threads::Threads m)

# The build tree is laid out like the installed one, because the programs find each other by relative path.
function(scloud_program name source_dir destination)
    file(GLOB sources CONFIGURE_DEPENDS ${source_dir}/*.c)
    add_executable(${name} ${sources})
    target_link_libraries(${name} PRIVATE common)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${destination})
    install(TARGETS ${name} RUNTIME DESTINATION ${destination})
endfunction()

scloud_program(scloud scloud bin)
scloud_program(scloud-local local libexec/scloud)

add_subdirectory(packaging)

if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(tests)
endif()
