# What is installed beside the binary, and the .deb: cmake --build build --target package

install(FILES deploy/systemd/ferry-agent.service deploy/systemd/ferry-manager.service
        DESTINATION lib/systemd/system)
install(FILES deploy/systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME ferry.conf)
install(DIRECTORY deploy/examples deploy/prometheus docs/ DESTINATION share/doc/ferry)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Ferry project" CACHE STRING "The .deb's Maintainer field")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "one job queue in front of many clusters")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Ferry admits training and batch jobs against team quota, and runs each on a
Kubernetes cluster or a plain machine where it fits. One binary is the manager,
the worker agent and the command line.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/deploy/debian/postinst
                                       ${PROJECT_SOURCE_DIR}/deploy/debian/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
