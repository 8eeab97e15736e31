/* schema.h - every key of scloud.conf, with its type, its range and the field that holds it.
 *
 * Reading, inheriting, saving, hashing and freeing all walk these tables, so a new key is one line here.
 */
#pragma once
#include "config/config.h"

enum key_type {
    KEY_TEXT,    /* char * */
    KEY_PATH,    /* char *, made absolute */
    KEY_LIST,    /* struct strvec, of at most 'max' different strings */
    KEY_INTEGER, /* int, from 'min' to 'max' */
    KEY_NUMBER,  /* double, from 'min' to 'max' */
    KEY_BOOLEAN, /* bool */
    KEY_CHOICE,  /* bool: whether it is the second of 'choices' */
    KEY_SPECIAL, /* no field: its section's own code reads it */
};

struct key {
    const char *name; /* NULL ends a table */
    enum key_type type;
    size_t offset;
    double min, max;
    const char *choices[2];
};

struct section {
    const char *place; /* completes "it belongs ..." */
    const struct key *keys;
    const struct section *also; /* more keys that may stand in the same group, for another struct */
};

extern const struct section top_section, slurm_section; /* struct config */
extern const struct section policy_section, cloud_section, pool_section, recipe_section;
extern const struct section *const all_sections[]; /* ends with NULL */

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares 'key'
#define section_foreach(key, section) for (const struct key *key = (section)->keys; (key)->name; (key)++)

/* The field of 'object' that holds 'key'. Like strchr, it is as constant as its argument. */
static inline void *key_field(const struct key *key, const void *object)
{
    return (char *)object + key->offset;
}

/* Each of these takes the section's struct, and passes over special keys. */
void section_copy(const struct section *section, void *empty, const void *original);
void section_release(const struct section *section, void *object);
uint64_t section_hash(const struct section *section, uint64_t hash, const void *object);

uint64_t hash_list(uint64_t hash, const struct strvec *list);
