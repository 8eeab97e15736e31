/* suggest.h - the name that a mistyped one was probably meant to be */
#pragma once
#include "util/vec.h"

/* "did you mean X?" if one is close, or else "use one of A, B". Caller frees. */
NEVER_NULL char *suggest_hint(const char *typed, const struct strvec *known);
