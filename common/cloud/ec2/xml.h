/* xml.h - reads one of EC2's replies as it streams in, keeping none of it */
#pragma once
#include "util/error.h"

/* Called as each element below the root ends. 'path' starts under the root, as in "instancesSet/item/key",
 * and 'text' is empty for an element that holds others. */
typedef void xml_visitor(void *context, const char *path, const char *text);

/* A reader for a document whose root element is 'root'. 'visit' may be NULL. */
NEVER_NULL struct xml_reader *xml_reader_create(const char *root, xml_visitor *visit, void *context);
/* False once the document is known to be bad. It has the form of an http_request's 'consume'. */
bool xml_reader_feed(void *reader, const char *bytes, size_t length);
/* Free the reader, and say whether it was given one whole document with the right root. */
bool xml_reader_finish(struct xml_reader *reader);

/* All three steps, for a document in memory. */
bool xml_read(const char *root, const char *bytes, size_t length, xml_visitor *visit, void *context);

/* What follows 'prefix' in 'path', or NULL if it does not start so. */
const char *xml_below(const char *path, const char *prefix);

/* A visitor whose context is an array of these, ended by a NULL path. Each gets the first text at its path,
 * which the caller frees. */
struct xml_field {
    const char *path;
    char **value;
};
void xml_pick(void *fields, const char *path, const char *text);
