/* Finds the true elements of a mask, in which any byte but 0 is true. */

HELPER __attribute__((noinline)) int64_t count_true(const uint8_t *mask, int64_t length) {
    int64_t count = 0, k = 0;
    for (; k + 224 <= length; k += 224) {
        uint8_t some = 0;
        for (int64_t l = 0; l < 224; l++) some += mask[k + l] != 0;
        count += some;
    }
    for (; k < length; k++) count += mask[k] != 0;
    return count;
}

/* There must be room for one position more than there are. No branch depends on one element. */
HELPER __attribute__((noinline)) void find_true(const uint8_t *mask, int64_t length, int64_t *found) {
    int64_t k = 0;
    for (uint64_t words[4]; k + 32 <= length; k += 32) {
        __builtin_memcpy(words, mask + k, 32);
        if (!(words[0] | words[1] | words[2] | words[3])) continue;
        _Pragma("GCC unroll 8") for (int64_t l = 0; l < 32; l++) {
            *found = k + l;
            found += mask[k + l] != 0;
        }
    }
    for (; k < length; k++) {
        *found = k;
        found += mask[k] != 0;
    }
}
