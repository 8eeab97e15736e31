/* clouds_yaml.c - one entry of a clouds.yaml or secure.yaml. Every scalar is a string: an id may be bare. */
#include <yaml.h>

#include "cloud/openstack/credentials.h"
#include "util/text.h"

enum {
    /* libyaml takes time with the square of the depth of brackets. */
    BRACKET_LIMIT = 2000,
    /* Aliases can form cycles, and multiply. */
    MERGE_LIMIT = 32,
    MERGE_DEPTH_LIMIT = 8,
};

static const char *scalar(const yaml_node_t *node)
{
    return node && node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

static bool is_null(const yaml_node_t *node)
{
    const char *text = scalar(node);

    return text && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (!*text || str_eq(text, "~") || str_eq(text, "null"));
}

struct members {
    yaml_document_t *document;
    struct ptrvec pairs; /* yaml_node_pair_t; of two with one key, the later counts */
    int merges;
};

static const char *key_of(const struct members *members, const yaml_node_pair_t *pair)
{
    return scalar(yaml_document_get_node(members->document, pair->key));
}

static yaml_node_t *value_of(const struct members *members, const yaml_node_pair_t *pair)
{
    return yaml_document_get_node(members->document, pair->value);
}

/* Gather a mapping's members after those that it takes in with "<<". */
static void gather(struct members *members, const yaml_node_t *node, int depth) // NOLINT(misc-no-recursion)
{
    if (!node || depth > MERGE_DEPTH_LIMIT || members->merges++ > MERGE_LIMIT)
        return;
    if (node->type == YAML_SEQUENCE_NODE && depth > 0)
        for (yaml_node_item_t *item = node->data.sequence.items.top; item > node->data.sequence.items.start;)
            gather(members, yaml_document_get_node(members->document, *--item), depth + 1);
    if (node->type != YAML_MAPPING_NODE)
        return;

    const yaml_node_pair_t *start = node->data.mapping.pairs.start, *end = node->data.mapping.pairs.top;
    for (const yaml_node_pair_t *pair = start; pair < end; pair++)
        if (str_eq(key_of(members, pair), "<<"))
            gather(members, value_of(members, pair), depth + 1);
    for (const yaml_node_pair_t *pair = start; pair < end; pair++)
        if (key_of(members, pair) && !str_eq(key_of(members, pair), "<<"))
            ptrvec_add(&members->pairs, pair);
}

static struct members members_of(yaml_document_t *document, const yaml_node_t *mapping)
{
    struct members members = { .document = document };

    gather(&members, mapping, 0);
    return members;
}

static void members_release(struct members *members)
{
    ptrvec_release(&members->pairs);
}
#define auto_members __attribute__((cleanup(members_release)))

static yaml_node_t *member(yaml_document_t *document, const yaml_node_t *mapping, const char *key)
{
    auto_members struct members members = members_of(document, mapping);
    yaml_node_t *found = NULL;

    ptrvec_foreach(yaml_node_pair_t, pair, &members.pairs)
        if (str_eq(key_of(&members, pair), key))
            found = value_of(&members, pair);
    return found;
}

static int read_settings(yaml_document_t *document, const yaml_node_t *mapping, const char *path,
                         struct openstack_credentials *credentials, struct error *err)
{
    auto_members struct members members = members_of(document, mapping);

    ptrvec_foreach(yaml_node_pair_t, pair, &members.pairs) {
        const yaml_node_t *value = value_of(&members, pair);
        const char *key = key_of(&members, pair);

        if (!openstack_credentials_field(credentials, key) || is_null(value))
            continue;
        if (!scalar(value))
            return error_set(err, ERR_CONFIG, "%s:%zu: %s is not plain text; put its value in quotes", path,
                             value->start_mark.line + 1, key);
        openstack_credentials_set(credentials, key, scalar(value));
    }
    return 0;
}

/* Of several regions none is chosen: that is for scloud.conf to say. */
static void read_only_region(yaml_document_t *document, const yaml_node_t *regions,
                             struct openstack_credentials *credentials)
{
    if (credentials->region_name || !regions || regions->type != YAML_SEQUENCE_NODE ||
        regions->data.sequence.items.top - regions->data.sequence.items.start != 1)
        return;

    const yaml_node_t *region = yaml_document_get_node(document, *regions->data.sequence.items.start);
    openstack_credentials_set(credentials, "region_name",
                              scalar(region) ? scalar(region) : scalar(member(document, region, "name")));
}

static char *read_entry(yaml_document_t *document, const struct openstack_yaml *file,
                        struct openstack_credentials *credentials, struct error *err)
{
    const yaml_node_t *clouds = member(document, yaml_document_get_root_node(document), "clouds");
    auto_members struct members entries = members_of(document, clouds);
    auto_strvec struct strvec names = { 0 };

    ptrvec_foreach(yaml_node_pair_t, pair, &entries.pairs)
        if (names.count < 20)
            strvec_add(&names, key_of(&entries, pair));

    const char *name = file->entry || names.count != 1 ? file->entry : names.items[0];
    const yaml_node_t *entry = name ? member(document, clouds, name) : NULL;
    if (!entry && !file->optional) {
        auto_free char *known = strvec_join(&names, ", ");
        if (!names.count)
            error_set(err, ERR_CONFIG, "%s has neither entries under \"clouds:\" nor OS_ variables",
                      file->path);
        else if (name)
            error_set(err, ERR_CONFIG, "%s has no cloud \"%s\"; set profile to one of: %s", file->path, name,
                      known);
        else
            error_set(err, ERR_CONFIG, "%s has several clouds; set profile to one of: %s", file->path, known);
        return NULL;
    }
    if (read_settings(document, entry, file->path, credentials, err) < 0 ||
        read_settings(document, member(document, entry, "auth"), file->path, credentials, err) < 0)
        return NULL;
    read_only_region(document, member(document, entry, "regions"), credentials);
    return xstrdup(name ? name : "");
}

static void wipe_document(yaml_document_t *document)
{
    for (yaml_node_t *node = document->nodes.start; node < document->nodes.top; node++)
        if (node->type == YAML_SCALAR_NODE)
            explicit_bzero(node->data.scalar.value, node->data.scalar.length);
    yaml_document_delete(document);
}

static bool too_many_brackets(const char *text)
{
    size_t count = 0;

    for (; *text; text++)
        count += *text == '[' || *text == '{';
    return count > BRACKET_LIMIT;
}

static void report_syntax(const yaml_parser_t *parser, const struct openstack_yaml *file, struct error *err)
{
    size_t line = parser->problem_mark.line;

    if (parser->error == YAML_READER_ERROR) {
        error_set(err, ERR_CONFIG, "%s is not UTF-8 text (%s); save it as UTF-8", file->path,
                  parser->problem);
        return;
    }
    error_set(err, ERR_CONFIG, "%s:%zu: not valid YAML: %s; indent with spaces, and put secrets in quotes",
              file->path, line + 1, str_or(parser->problem, "out of memory"));
}

char *openstack_yaml_parse(const struct openstack_yaml *file, struct openstack_credentials *credentials,
                           struct error *err)
{
    yaml_parser_t parser;
    yaml_document_t document;
    char *name = NULL;

    if (too_many_brackets(file->text)) {
        error_set(err, ERR_CONFIG, "%s has more than %d lists and maps", file->path, BRACKET_LIMIT);
        return NULL;
    }
    if (!yaml_parser_initialize(&parser))
        abort(); /* out of memory */
    yaml_parser_set_input_string(&parser, (const unsigned char *)file->text, strlen(file->text));
    if (yaml_parser_load(&parser, &document)) {
        name = read_entry(&document, file, credentials, err);
        wipe_document(&document);
    } else {
        report_syntax(&parser, file, err);
    }
    yaml_parser_delete(&parser);
    return name;
}
