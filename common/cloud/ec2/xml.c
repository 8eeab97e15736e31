#include "cloud/ec2/xml.h"

#include <expat.h>

#include "util/strbuf.h"
#include "util/text.h"

enum {
    PATH_LIMIT = 1024,
    ELEMENT_LIMIT = 1 << 20, /* bytes between one tag and the next; a console's output is the longest */
    CHUNK = 1 << 16,
};

struct xml_reader {
    XML_Parser parser;
    char *root;
    xml_visitor *visit;
    void *context;
    struct strbuf path, text;
    size_t depth, since_tag;
    bool in_leaf, bad;
};

static void give_up(struct xml_reader *reader)
{
    reader->bad = true;
    XML_StopParser(reader->parser, XML_FALSE);
}

static void on_start(void *data, const char *name, const char **attributes)
{
    struct xml_reader *reader = data;

    (void)attributes;
    if (reader->depth > 1)
        strbuf_putc(&reader->path, '/');
    if (reader->depth > 0)
        strbuf_puts(&reader->path, name);
    if (reader->depth == 0 ? !str_eq(name, reader->root) : reader->path.length > PATH_LIMIT)
        give_up(reader);
    strbuf_truncate(&reader->text, 0);
    reader->depth++;
    reader->in_leaf = true;
    reader->since_tag = 0;
}

static void on_end(void *data, const char *name)
{
    struct xml_reader *reader = data;

    if (reader->bad || --reader->depth == 0)
        return;
    if (reader->visit)
        reader->visit(reader->context, reader->path.data, reader->in_leaf ? strbuf_str(&reader->text) : "");
    strbuf_truncate(&reader->path, reader->path.length - strlen(name) - (reader->depth > 1));
    reader->in_leaf = false;
    reader->since_tag = 0;
}

static void on_text(void *data, const char *text, int length)
{
    struct xml_reader *reader = data;

    if (reader->in_leaf)
        strbuf_add(&reader->text, text, (size_t)length);
}

/* EC2 sends no document type, and without one there are no entities to expand. */
static void on_doctype(void *data, const char *name, const char *system_id, const char *public_id, int subset)
{
    (void)name, (void)system_id, (void)public_id, (void)subset;
    give_up(data);
}

struct xml_reader *xml_reader_create(const char *root, xml_visitor *visit, void *context)
{
    struct xml_reader *reader = xcalloc(1, sizeof(*reader));

    reader->parser = XML_ParserCreate(NULL);
    if (!reader->parser)
        abort(); /* out of memory */
    reader->root = xstrdup(root);
    reader->visit = visit;
    reader->context = context;
    XML_SetUserData(reader->parser, reader);
    XML_SetElementHandler(reader->parser, on_start, on_end);
    XML_SetCharacterDataHandler(reader->parser, on_text);
    XML_SetStartDoctypeDeclHandler(reader->parser, on_doctype);
    return reader;
}

bool xml_reader_feed(void *reader, const char *bytes, size_t length)
{
    struct xml_reader *self = reader;

    for (size_t at = 0; at < length && !self->bad; at += CHUNK) {
        size_t step = length - at < CHUNK ? length - at : CHUNK;

        self->since_tag += step;
        if (self->since_tag > ELEMENT_LIMIT ||
            XML_Parse(self->parser, bytes + at, (int)step, XML_FALSE) != XML_STATUS_OK)
            self->bad = true;
    }
    return !self->bad;
}

bool xml_reader_finish(struct xml_reader *reader)
{
    bool whole = !reader->bad && XML_Parse(reader->parser, "", 0, XML_TRUE) == XML_STATUS_OK;

    XML_ParserFree(reader->parser);
    free(reader->root);
    strbuf_release(&reader->path);
    strbuf_release(&reader->text);
    free(reader);
    return whole;
}

bool xml_read(const char *root, const char *bytes, size_t length, xml_visitor *visit, void *context)
{
    struct xml_reader *reader = xml_reader_create(root, visit, context);

    xml_reader_feed(reader, bytes, length);
    return xml_reader_finish(reader);
}

const char *xml_below(const char *path, const char *prefix)
{
    return str_starts(path, prefix) ? path + strlen(prefix) : NULL;
}

void xml_pick(void *fields, const char *path, const char *text)
{
    for (const struct xml_field *field = fields; field->path; field++)
        if (!*field->value && str_eq(field->path, path))
            *field->value = xstrdup(text);
}
