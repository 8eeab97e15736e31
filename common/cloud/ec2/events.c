#include "cloud/ec2/events.h"

#include <pthread.h>

#include "cloud/instance.h"
#include "util/clock.h"
#include "util/text.h"

enum {
    ASK_INTERVAL = 60,
    ASK_TIMEOUT = 5, /* a listing waits for this */
};

static char *const loss_codes[] = { "instance-retirement", "instance-stop" };

struct ec2_events {
    pthread_mutex_t lock;
    double next_ask;      /* monotonic */
    struct ptrvec doomed; /* struct instance, with only an id and a notice */
};

struct status_reader {
    char *id, *code, *description, *not_before;
    struct error *notice;
    struct ptrvec doomed;
};

static void end_event(struct status_reader *reader)
{
    auto_free char *code = take(reader->code);
    auto_free char *description = take(reader->description);
    auto_free char *not_before = take(reader->not_before);
    struct error notice;

    /* An event that is over stays listed for days. */
    if (str_starts(description, "[Completed]") || str_starts(description, "[Cancel"))
        return;
    for (size_t i = 0; i < ARRAY_SIZE(loss_codes); i++)
        if (str_eq(code, loss_codes[i])) {
            error_set_code(&notice, ERR_LOST, code, "scheduled for %s: %s",
                           str_or(not_before, "an unknown time"), str_or(description, "no reason given"));
            instance_set_error(&reader->notice, &notice);
        }
}

static void end_status(struct status_reader *reader)
{
    if (reader->id && reader->notice) {
        struct instance *instance = instance_add(&reader->doomed);
        instance->id = take(reader->id);
        instance->notice = take(reader->notice);
    }
    free(take(reader->id));
    free(take(reader->notice));
    free(take(reader->code));
    free(take(reader->description));
    free(take(reader->not_before));
}

static void visit_status(void *context, const char *path, const char *text)
{
    struct status_reader *reader = context;
    const char *inside = xml_below(path, "instanceStatusSet/item");
    struct xml_field fields[] = {
        { "/instanceId", &reader->id },
        { "/eventsSet/item/code", &reader->code },
        { "/eventsSet/item/description", &reader->description },
        { "/eventsSet/item/notBefore", &reader->not_before },
        { 0 },
    };

    if (str_eq(inside, ""))
        end_status(reader);
    else if (str_eq(inside, "/eventsSet/item"))
        end_event(reader);
    else
        xml_pick(fields, inside, text);
}

static void ask(struct ec2_events *events, struct ec2_api *api)
{
    auto_strbuf struct strbuf form = { 0 };
    struct status_reader reader = { 0 };
    struct error ignored;

    form_add(&form, "Filter.1.Name", "event.code");
    ec2_form_add_list(&form, "Filter.1.Value", loss_codes, ARRAY_SIZE(loss_codes));

    struct ec2_call call = { "DescribeInstanceStatus", form.data, visit_status, &reader, ASK_TIMEOUT };
    int rc = ec2_call_pages(api, &call, &ignored);
    end_status(&reader);
    instances_release(rc == 0 ? &events->doomed : &reader.doomed);
    if (rc == 0)
        events->doomed = reader.doomed;
    events->next_ask = clock_monotonic() + ASK_INTERVAL;
}

void ec2_events_annotate(struct ec2_events *events, struct ec2_api *api, const struct ptrvec *instances)
{
    auto_strmap struct strmap running = { 0 };

    ptrvec_foreach(struct instance, instance, instances)
        if (instance->state == INSTANCE_RUNNING)
            strmap_put(&running, instance->id, instance);

    pthread_mutex_lock(&events->lock);
    if (running.count && clock_monotonic() >= events->next_ask)
        ask(events, api);
    ptrvec_foreach(const struct instance, doomed, &events->doomed) {
        struct instance *instance = strmap_get(&running, doomed->id);
        if (instance)
            instance_set_error(&instance->notice, doomed->notice);
    }
    pthread_mutex_unlock(&events->lock);
}

struct ec2_events *ec2_events_create(void)
{
    struct ec2_events *events = xcalloc(1, sizeof(*events));

    pthread_mutex_init(&events->lock, NULL);
    return events;
}

void ec2_events_destroy(struct ec2_events *events)
{
    instances_release(&events->doomed);
    pthread_mutex_destroy(&events->lock);
    free(events);
}
