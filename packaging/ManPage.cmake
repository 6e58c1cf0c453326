# Writes `man_page` from the help of `program`, so that the two cannot disagree.

function(read_output variable)
    execute_process(COMMAND ${program} ${ARGN} OUTPUT_VARIABLE text
                    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    set(${variable} "${text}" PARENT_SCOPE)
endfunction()

function(escape_for_roff variable)
    string(REPLACE "\\" "\\e" text "${${variable}}")
    string(REPLACE "-" "\\-" text "${text}")
    string(REGEX REPLACE "\n([.'])" "\n\\\\&\\1" text "${text}")
    set(${variable} "${text}" PARENT_SCOPE)
endfunction()

read_output(version --version)
read_output(overview --help)
string(REGEX MATCHALL "\n  [a-z]+" names "${overview}")
list(TRANSFORM names STRIP)

set(commands "")
foreach(name IN LISTS names)
    read_output(help ${name} --help)
    escape_for_roff(help)
    string(REGEX REPLACE "^usage: ([^\n]*)\n" ".SS \\1" help "${help}")
    string(REGEX REPLACE "\n+  (\\\\-[^ \n]+( [^ \n]+)?) +" "\n.TP\n.B \\1\n" help "${help}")
    string(REGEX REPLACE "\n  ([^ ])" "\n.br\n\\1" help "${help}")
    string(APPEND commands "${help}\n")
endforeach()
string(STRIP "${commands}" commands)
configure_file(${CMAKE_CURRENT_LIST_DIR}/logitcheck.1.in ${man_page} @ONLY)
