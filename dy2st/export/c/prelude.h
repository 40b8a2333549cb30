#include <setjmp.h>
#include <stddef.h>
#include <stdlib.h>

/* NumPy fuses no multiplication with an addition, and its integers wrap. */
#ifdef __clang__
#pragma STDC FP_CONTRACT OFF
#pragma clang diagnostic ignored "-Wunknown-warning-option"
#pragma clang diagnostic ignored "-Wpass-failed"
#pragma clang diagnostic ignored "-Wbitwise-instead-of-logical"
#pragma clang diagnostic ignored "-Wself-assign"
#else
#pragma GCC optimize("wrapv", "fp-contract=off")
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
/* The generator names every value, hints at every loop, and tests without branching. */
#pragma GCC diagnostic ignored "-Wunknown-pragmas"
#pragma GCC diagnostic ignored "-Wunused-but-set-variable"
#pragma GCC diagnostic ignored "-Wunused-function"
#pragma GCC diagnostic ignored "-Wunused-variable"
#pragma GCC diagnostic ignored "-Wparentheses"
#pragma GCC diagnostic ignored "-Wint-in-bool-context"
#pragma GCC diagnostic ignored "-Wtautological-compare"
