/* saved_cloud.c - a cloud's settings as JSON, under the names of its keys. A member that this release does
 * not know is passed over and an absent one takes its default, so any release opens what another stored. */
#include "config/clouds.h"

#include "util/json.h"
#include "util/text.h"

static void save_key(json_object *saved, const struct key *key, const void *field)
{
    if (key->type == KEY_LIST) {
        json_object *array = json_put_array(saved, key->name);

        strvec_foreach(item, (const struct strvec *)field)
            json_object_array_add(array, json_object_new_string(item));
    } else if (key->type == KEY_TEXT || key->type == KEY_PATH) {
        json_put_str(saved, key->name, *(char *const *)field);
    } else if (key->type == KEY_BOOLEAN || key->type == KEY_CHOICE) {
        json_put_bool(saved, key->name, *(const bool *)field);
    } else if (key->type == KEY_INTEGER || key->type == KEY_NUMBER) {
        double value = key->type == KEY_INTEGER ? *(const int *)field : *(const double *)field;

        if (value >= key->min) /* else it was never set */
            json_put_number(saved, key->name, value);
    }
}

char *cloud_config_save(const struct cloud_config *cloud)
{
    auto_json json_object *saved = json_object_new_object();

    json_put_str(saved, "name", cloud->name);
    section_foreach(key, &cloud_section)
        save_key(saved, key, key_field(key, cloud));
    return xasprintf("%s", json_text(saved));
}

static bool restore_list(json_object *array, struct strvec *list)
{
    for (size_t i = 0; i < json_count(array); i++) {
        const char *item = json_str(json_object_array_get_idx(array, i), "");

        if (!item)
            return false;
        strvec_add(list, item);
    }
    return json_object_is_type(array, json_type_array);
}

static bool restore_key(json_object *value, const struct key *key, void *field)
{
    double number = json_number(value, "", -1);

    switch (key->type) {
    case KEY_LIST:
        return restore_list(value, field);
    case KEY_TEXT:
    case KEY_PATH:
        str_set(field, json_str(value, ""));
        return json_object_is_type(value, json_type_string);
    case KEY_INTEGER:
    case KEY_NUMBER:
        if (number < key->min || number > key->max)
            return false;
        if (key->type == KEY_INTEGER)
            *(int *)field = (int)number;
        else
            *(double *)field = number;
        return true;
    case KEY_BOOLEAN:
    case KEY_CHOICE:
        *(bool *)field = json_object_get_boolean(value);
        return json_object_is_type(value, json_type_boolean);
    default:
        return true;
    }
}

struct cloud_config *cloud_config_restore(const char *saved, struct error *err)
{
    auto_json json_object *object = json_parse_object(saved, saved ? strlen(saved) : 0);

    if (str_empty(json_str(object, "name")) || str_empty(json_str(object, "driver"))) {
        error_set(err, ERR_CONFIG, "a cloud's stored settings are damaged: they lack a name or driver");
        return NULL;
    }

    struct cloud_config *cloud = cloud_config_create(json_str(object, "name"));
    section_foreach(key, &cloud_section) {
        json_object *value = json_at(object, key->name);

        if (value && !restore_key(value, key, key_field(key, cloud))) {
            error_set(err, ERR_CONFIG, "the stored settings of cloud %s are damaged at %s", cloud->name,
                      key->name);
            cloud_config_free(cloud);
            return NULL;
        }
    }
    return cloud;
}
