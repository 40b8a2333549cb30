#include <setjmp.h>
#include <stddef.h>
#include <stdlib.h>

/* NumPy fuses no multiplication with an addition, and its integers wrap. */
#ifdef __clang__
#pragma STDC FP_CONTRACT OFF
#pragma clang diagnostic ignored "-Wpass-failed"
#else
#pragma GCC optimize("wrapv", "fp-contract=off")
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
/* The generator names every value, and hints at every loop. */
#pragma GCC diagnostic ignored "-Wunknown-pragmas"
#pragma GCC diagnostic ignored "-Wunused-but-set-variable"
#pragma GCC diagnostic ignored "-Wunused-function"
#pragma GCC diagnostic ignored "-Wunused-variable"
#pragma GCC diagnostic ignored "-Wparentheses"
