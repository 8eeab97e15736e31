# All that is installed besides the programs, and the packages. docs/install.md lists the result.
set(data share/scloud)
file(GLOB examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/*.example)
file(GLOB readme CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md)
install(FILES ${examples} DESTINATION ${data})
install(PROGRAMS split-hook DESTINATION ${data})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/guest/ DESTINATION ${data}/guest
        FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
install(FILES ${readme} DESTINATION share/doc/scloud)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION share/doc/scloud)
install(PROGRAMS scloud-make-dirs DESTINATION libexec/scloud)
install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME scloud)
install(FILES logrotate.conf alerts.yml DESTINATION ${data})

# The units hold an absolute path, and the prefix is known only when installing: --prefix and cpack change it.
install(FILES systemd/scloud-reconcile.timer DESTINATION lib/systemd/system)
foreach(unit scloud-reconcile.service scloud.service)
    set(made ${CMAKE_CURRENT_BINARY_DIR}/${unit})
    install(CODE "get_filename_component(prefix \"\${CMAKE_INSTALL_PREFIX}/\" ABSOLUTE)
                  configure_file([[${CMAKE_CURRENT_SOURCE_DIR}/systemd/${unit}.in]] [[${made}]] @ONLY)")
    install(FILES ${made} DESTINATION lib/systemd/system)
endforeach()

# Only a package writes outside the prefix.
install(FILES logrotate.conf DESTINATION /etc/logrotate.d RENAME scloud COMPONENT system EXCLUDE_FROM_ALL)

include(man.cmake)
include(cpack.cmake)
