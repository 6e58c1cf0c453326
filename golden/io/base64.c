/* Written without a table of letters, so that the compiler can use vectors for the first loop.
 * Polygraphy's files are mostly base64, and the system libraries' decoders go byte by byte. */
#include "golden/io/base64.h"

#include <string.h>

bool lc_decode_base64(uint8_t *letters, int64_t groups) {
    uint8_t seen = 0;
    for (int64_t i = 0; i < 4 * groups; i++) {
        const uint8_t letter = letters[i];
        const uint8_t upper = (uint8_t)(letter - 'A'), lower = (uint8_t)(letter - 'a'),
                      digit = (uint8_t)(letter - '0');
        uint8_t value = letter == '+' ? 62 : 255;
        value = letter == '/' ? 63 : value;
        value = digit < 10 ? (uint8_t)(digit + 52) : value;
        value = lower < 26 ? (uint8_t)(lower + 26) : value;
        value = upper < 26 ? upper : value;
        letters[i] = value;
        seen |= value;
    }
    for (int64_t i = 0; i < groups; i++) {
        uint32_t word;
        memcpy(&word, letters + 4 * i, sizeof word);
        word = (word & 0x3f003fU) << 6 | (word >> 8 & 0x3f003fU);
        word = __builtin_bswap32(word << 20 | word >> 16 << 8);
        memcpy(letters + 3 * i, &word, sizeof word); /* The fourth byte is written again. */
    }
    return seen < 64;
}
