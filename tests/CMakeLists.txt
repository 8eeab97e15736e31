pkg_check_modules(CHECK REQUIRED IMPORTED_TARGET check)

# Each unit/test_NAME.c is one program. The other files there are shared by all of them.
file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
file(GLOB unit_support CONFIGURE_DEPENDS unit/*.c)
list(REMOVE_ITEM unit_support ${unit_tests})
add_library(unit_support STATIC ${unit_support})
target_link_libraries(unit_support PUBLIC common PkgConfig::CHECK)
target_compile_definitions(unit_support PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# Check's own ck_assert_msg trips this warning.
target_compile_options(unit_support PUBLIC -Wno-format-extra-args)
foreach(source ${unit_tests})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE unit_support)
    string(REPLACE "test_" "unit." test_name ${name})
    add_test(NAME ${test_name} COMMAND ${name})
    set_tests_properties(${test_name} PROPERTIES LABELS unit)
endforeach()

file(GLOB config_sources CONFIGURE_DEPENDS ../common/config/*.c)
if(config_sources)
    add_executable(driver-probe drivers/probe.c)
    target_link_libraries(driver-probe PRIVATE common)
endif()

if(SCLOUD_FUZZ)
    add_subdirectory(fuzz)
endif()
