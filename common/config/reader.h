/* reader.h - from libconfig's settings to typed values. It refuses what it does not know, because libconfig
 * itself treats a wrong name or type like an absent setting. Each call returns 0, or -1 with the error set.
 */
#pragma once
#include <libconfig.h>

#include "config/schema.h"

struct reader {
    struct config *config;     /* as much as has been read */
    struct strmap known_files; /* an index of config->files */
    bool empty_unsets;         /* in a fallback entry, "" takes away what would be inherited */
    struct error *err;
};

/* Set the error to "FILE:LINE: " and the text, which should read "problem; hint". */
PRINTF_LIKE(3, 4) int reader_fail(const struct reader *reader, int line, const char *format, ...);
int setting_line(const config_setting_t *setting);
/* The line of a member, or of the group itself if it has no such member. */
int member_line(const config_setting_t *group, const char *name);

/* Set the fields of 'object' for the keys that 'group' has, and refuse unknown ones. NULL is an empty group.
 */
int read_section(struct reader *reader, const config_setting_t *group, const struct section *section,
                 void *object);
/* The same without looking for unknown names, for a section's 'also'. */
int read_keys(struct reader *reader, const config_setting_t *group, const struct section *section,
              void *object);

/* Call 'read' on each member of a group of named groups, such as "clouds". NULL has none. */
int read_each_named(struct reader *reader, const config_setting_t *group,
                    int (*read)(struct reader *, const config_setting_t *));

/* Each replaces what its last argument held. */
int read_text(struct reader *reader, const config_setting_t *setting, char **text);
int read_path(struct reader *reader, const config_setting_t *setting, char **path);
int read_list(struct reader *reader, const config_setting_t *setting, size_t limit, struct strvec *list);

/* Add a file to config->files, once. Accepts NULL. */
void reader_watch(struct reader *reader, const char *path);

/* Fails for a file that any user could change. A missing one is left for its reader to report. */
int refuse_world_writable(const char *path, struct error *err);
