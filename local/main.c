/* scloud-local - a program for the command driver whose instances are slurmd processes on this machine */
#include <stdio.h>

#include "cloud/command/protocol.h"
#include "operations.h"
#include "util/text.h"

enum {
    REQUEST_LIMIT = 64 << 20
};

static const char usage[] =
    "usage: scloud-local OPERATION < REQUEST\n"
    "\n"
    "A cloud for scloud's command driver, whose instances are slurmd processes on this machine.\n"
    "scloud runs it, with a JSON request on standard input. In scloud.conf:\n"
    "\n"
    "  a cloud's endpoint   the folder for its state (default " DEFAULT_FOLDER ")\n"
    "  a pool's image       the slurmd to run (default " DEFAULT_SLURMD ")\n"
    "\n"
    "A number in the file FOLDER/capacity limits how many instances run at once.\n";

static int serve(json_object *reply, struct error *err)
{
    auto_strbuf struct strbuf text = { 0 };
    char chunk[16384];

    for (size_t got; text.length <= REQUEST_LIMIT && (got = fread(chunk, 1, sizeof(chunk), stdin));)
        strbuf_add(&text, chunk, got);
    if (text.length > REQUEST_LIMIT)
        return error_set(err, ERR_CONFIG, "the request is larger than %d bytes", REQUEST_LIMIT);

    auto_json json_object *request = json_parse_object(text.data, text.length);
    if (json_number(request, "version", 0) != COMMAND_PROTOCOL_VERSION)
        return error_set(err, ERR_CONFIG, "the request is not a JSON object with \"version\": %d",
                         COMMAND_PROTOCOL_VERSION);
    return operation_run(request, reply, err);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs(usage, stderr);
        return 2;
    }
    if (str_eq(argv[1], "--help") || str_eq(argv[1], "--version")) {
        fputs(str_eq(argv[1], "--help") ? usage : "scloud-local " SCLOUD_VERSION "\n", stdout);
        return 0;
    }

    auto_json json_object *reply = json_object_new_object();
    struct error err = { 0 };

    json_put_int(reply, "version", COMMAND_PROTOCOL_VERSION);

    int rc = serve(reply, &err);
    if (rc < 0) {
        json_object *error = json_put_object(reply, "error");

        json_object_object_del(reply, "instances");
        json_put_str(error, "class", err.cls == ERR_UNCERTAIN ? "uncertain" : error_class_name(err.cls));
        json_put_str(error, "code", err.code);
        json_put_str(error, "message", err.text);
    }
    return puts(json_text(reply)) < 0 || fflush(stdout) != 0 || rc < 0;
}
