# What a wheel holds beside python/logitcheck/. pyproject.toml installs only this component.

set(LC_NOTICES "" CACHE FILEPATH "For a wheel that will carry its libraries: their licences")
if(LC_NOTICES)
    # Only from inside the package is the path to those libraries the same in every installation.
    install(TARGETS logitcheck DESTINATION logitcheck/bin COMPONENT wheel)
    install(PROGRAMS packaging/launcher.py RENAME logitcheck DESTINATION ${SKBUILD_SCRIPTS_DIR}
            COMPONENT wheel)
    install(FILES ${LC_NOTICES} DESTINATION logitcheck COMPONENT wheel)
else()
    install(TARGETS logitcheck DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
endif()

# A wheel cannot hold links, so the library goes in once, under its plain name.
set_property(TARGET lc_shared PROPERTY VERSION)
set_property(TARGET lc_shared PROPERTY SOVERSION)
install(TARGETS lc_shared DESTINATION logitcheck COMPONENT wheel)
