/* Macros from system headers, which cppcheck does not read. Its -D would split this one at the semicolons. */
#define json_object_object_foreach(object, key, value)                                                       \
    for (char *key = first(object), *value = key; key; key = next(key))
