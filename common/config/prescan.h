/* prescan.h - looks over a configuration's text before libconfig does.
 *
 * libconfig 1.5 answers most mistakes with a bare "syntax error", often on the wrong line, and silently
 * misreads others: it wraps large numbers, joins strings where a comma is missing, and ignores all that
 * follows an unclosed comment. What passes here means the same to every version of it.
 */
#pragma once
#include "util/error.h"

/* The text to give to libconfig, with the same line numbers; caller frees. Or NULL, with "PATH:LINE: ...". */
char *config_prescan(const char *text, const char *path, struct error *err);
