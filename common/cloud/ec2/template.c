#include "cloud/ec2/template.h"

#include <ctype.h>

#include "util/text.h"

/* A reply's "ebs/volumeType" is a request's Ebs.VolumeType. The only list kept is that of security groups:
 * the others hold fixed addresses, which a batch cannot share. */
static void copy_member(json_object *item, const char *path, const char *text)
{
    auto_strvec struct strvec names = { 0 };

    if (str_starts(path, "groupSet/")) {
        json_object_array_add(json_put_array(item, "SecurityGroupId"), json_object_new_string(text));
        return;
    }
    if (strstr(path, "/item"))
        return;
    strvec_split(&names, path, "/");
    for (size_t i = 0; i < names.count; i++) {
        char *name = names.items[i];

        name[0] = (char)toupper((unsigned char)name[0]);
        if (i + 1 < names.count)
            item = json_put_object(item, name);
        else
            json_put_str(item, name, text);
    }
}

/* 'inside' is the path after one of the list's items, or NULL if this is some other element. */
static void copy_item(struct ec2_template *template, json_object **list, const char *inside, const char *text)
{
    if (!inside)
        return;
    if (!template->item)
        template->item = json_object_new_object();
    if (*inside == '/' && *text) {
        copy_member(template->item, inside + 1, text);
    } else if (!*inside) {
        if (!*list)
            *list = json_object_new_array();
        json_object_array_add(*list, take(template->item));
    }
}

void ec2_template_visit(void *template, const char *path, const char *text)
{
    struct ec2_template *self = template;
    const char *inside = xml_below(path, "launchTemplateVersionSet/item/");
    const char *data = xml_below(inside, "launchTemplateData/");
    struct xml_field fields[] = {
        { "versionNumber", &self->version },
        { "launchTemplateData/imageId", &self->image },
        { "launchTemplateData/instanceType", &self->type },
        { "launchTemplateData/userData", &self->user_data },
        { "launchTemplateData/instanceMarketOptions/marketType", &self->market },
        { 0 },
    };

    if (*text)
        xml_pick(fields, inside, text);
    if (str_eq(data, "disableApiTermination") || str_eq(data, "disableApiStop"))
        self->blocks_removal |= str_eq(text, "true");
    copy_item(self, &self->interfaces, xml_below(data, "networkInterfaceSet/item"), text);
    copy_item(self, &self->disks, xml_below(data, "blockDeviceMappingSet/item"), text);
}

const char *ec2_template_key(const struct recipe *recipe)
{
    const char *id = xml_below(recipe->template, "lt-");
    bool is_id = id && strlen(id) >= 8 && !id[strspn(id, "0123456789abcdef")];

    return is_id ? "LaunchTemplateId" : "LaunchTemplateName";
}

int ec2_template_fetch(struct ec2_api *api, const struct recipe *recipe, struct ec2_template *template,
                       struct error *err)
{
    auto_strbuf struct strbuf form = { 0 };

    if (!recipe->template)
        return 0;
    form_add(&form, ec2_template_key(recipe), recipe->template);
    form_add(&form, "LaunchTemplateVersion.1", str_or(recipe->template_version, "$Default"));
    form_add(&form, "ResolveAlias", "true");

    struct ec2_call call = { "DescribeLaunchTemplateVersions", form.data, ec2_template_visit, template };
    if (ec2_call(api, &call, err) < 0)
        return -1;
    if (!template->version)
        return error_set_code(err, ERR_CONFIG, "InvalidLaunchTemplateId.VersionNotFound",
                              "launch template %s has no such version", recipe->template);
    return 0;
}

void ec2_template_release(struct ec2_template *template)
{
    free(template->version);
    free(template->image);
    free(template->type);
    free(template->market);
    free(template->user_data);
    json_object_put(template->interfaces);
    json_object_put(template->disks);
    json_object_put(template->item);
    *template = (struct ec2_template){ 0 };
}
