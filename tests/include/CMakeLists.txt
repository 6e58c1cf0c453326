# Each public header must compile alone, as C and as C++.
file(GLOB public_headers ${PROJECT_SOURCE_DIR}/include/logitcheck/*.h)
foreach(header ${public_headers})
    get_filename_component(name ${header} NAME_WE)
    add_test(NAME include_${name}_c
             COMMAND ${CMAKE_C_COMPILER} -std=c11 -Wall -Wextra -Werror -fsyntax-only -xc ${header})
    add_test(NAME include_${name}_cxx
             COMMAND ${CMAKE_CXX_COMPILER} -Wall -Wextra -Werror -fsyntax-only -xc++ ${header})
endforeach()
