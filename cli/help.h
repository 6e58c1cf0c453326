/* `logitcheck help`: the topics that belong to no one command. */
#ifndef LC_CLI_HELP_H
#define LC_CLI_HELP_H

#include <stdbool.h>

#define CLI_ENGINES                                                                                \
    "Engines:\n"                                                                                   \
    "  llama.cpp:MODEL.gguf[,MMPROJ.gguf]   through its library\n"                                 \
    "  vllm[:DIR]                           in process; DIR is a checkpoint of its own\n"          \
    "  onnx:FILE                            ONNX Runtime\n"                                        \
    "  transformers[:DTYPE]                 the control; default bfloat16\n"                       \
    "  http://HOST:PORT                     vLLM, SGLang, trtllm-serve or llama-server;\n"         \
    "                                       a key is taken from LOGITCHECK_API_KEY\n"              \
    "  FILE.py[:ARGUMENT]                   your own port"

/* False for an unknown topic. */
bool cli_print_topic(const char *name);

/* `golden` reads its flags in Python, but its help must not need that. */
void cli_print_golden_help(void);

#endif
