/* recipe.h - how to make an instance: the keys that a pool and its fallback entries share */
#pragma once
#include "config/reader.h"

/* Read a pool's own recipe, or if it has that already a fallback entry, and add it to pool->recipes. */
int read_recipe(struct reader *reader, const config_setting_t *group, struct pool *pool);
void recipe_free(struct recipe *recipe);
