#include "cloud/ec2/keys.h"

#include <ctype.h>
#include <ini.h>
#include <stdio.h>
#include <strings.h>

#include "util/clock.h"
#include "util/json.h"
#include "util/strbuf.h"
#include "util/text.h"

static bool is_one_ascii_word(const char *text)
{
    for (; *text; text++)
        if ((unsigned char)*text <= ' ' || (unsigned char)*text > '~')
            return false;
    return true;
}

int aws_keys_set(struct aws_keys *keys, const char *id, const char *secret, const char *token,
                 struct error *err)
{
    if (str_empty(id) || str_empty(secret))
        return error_set(err, ERR_CONFIG, "the %s is missing",
                         str_empty(id) ? "access key id" : "secret key");
    if (!is_one_ascii_word(id) || !is_one_ascii_word(secret) || !is_one_ascii_word(str_or(token, "")))
        return error_set(err, ERR_CONFIG,
                         "a key holds a space or a character that is not ASCII; copy it again");
    aws_keys_release(keys);
    keys->id = xstrdup(id);
    keys->secret = xstrdup(secret);
    keys->token = xstrdup(str_or(token, NULL));
    return 0;
}

void aws_keys_release(struct aws_keys *keys)
{
    secret_free(keys->id);
    secret_free(keys->secret);
    secret_free(keys->token);
    *keys = (struct aws_keys){ 0 };
}

int aws_keys_parse_json(const char *text, size_t length, struct aws_keys *keys, struct error *err)
{
    auto_json json_object *reply = json_parse_object(text, length);
    const char *expiration = json_str(reply, "Expiration");

    if (!reply)
        return error_set(err, ERR_CONFIG, "the answer is not a JSON object");
    if (json_number(reply, "Version", 1) != 1)
        return error_set(err, ERR_CONFIG, "the answer's Version is not 1");
    if (expiration && time_parse(expiration) <= 0)
        return error_set(err, ERR_CONFIG, "the answer's Expiration is not a time");
    if (aws_keys_set(keys, json_str(reply, "AccessKeyId"), json_str(reply, "SecretAccessKey"),
                     str_or(json_str(reply, "SessionToken"), json_str(reply, "Token")), err) < 0)
        return -1;
    keys->expires = time_parse(expiration);
    return 0;
}

enum setting {
    KEY_ID,
    SECRET_KEY,
    SESSION_TOKEN,
    PROCESS,
    SETTING_COUNT
};

static const char *const setting_names[SETTING_COUNT] = { "aws_access_key_id", "aws_secret_access_key",
                                                          "aws_session_token", "credential_process" };
/* Ignoring one of these would go on to act as some other identity. */
static const char *const unsupported_names[] = { "role_arn", "sso_session", "sso_start_url", "login_session",
                                                 "web_identity_token_file" };

struct profile_reader {
    const char *name, *rest;
    const char *line, *line_end; /* the line that inih was last given the start of */
    char *values[SETTING_COUNT];
    const char *unsupported;
};

/* inih's lines end at 200 bytes and a session token is longer, so values are taken from the text itself.
 * Indentation is dropped, or inih would join the line to the one before. */
static char *next_line(char *buffer, int size, void *stream)
{
    struct profile_reader *reader = stream;

    if (!*reader->rest)
        return NULL;
    reader->line = reader->rest + strspn(reader->rest, " \t");
    reader->line_end = reader->line + strcspn(reader->line, "\r\n");
    reader->rest = reader->line_end + (*reader->line_end ? 1 : 0);

    int length = (int)(reader->line_end - reader->line);
    return snprintf(buffer, (size_t)size, "%.*s\n", length < size - 3 ? length : size - 3, reader->line) > 0
               ? buffer
               : NULL;
}

/* Words as a shell would split them, with no expansion. False if a quote is left open. */
static bool split_words(const char *text, struct strvec *words)
{
    char quote = 0;

    while (*(text += strspn(text, " \t")) && *text != '#' && *text != ';') {
        struct strbuf word = { 0 };

        for (; *text && (quote || !isblank((unsigned char)*text)); text++) {
            if (*text == quote)
                quote = 0;
            else if (!quote && (*text == '"' || *text == '\''))
                quote = *text;
            else if (*text == '\\' && quote != '\'' && text[1])
                strbuf_putc(&word, *++text);
            else
                strbuf_putc(&word, *text);
        }
        strvec_adopt(words, strbuf_take(&word));
    }
    return !quote;
}

static bool is_section_of(const char *section, const char *name)
{
    auto_strvec struct strvec words = { 0 };

    if (str_eq(section, name))
        return true;
    split_words(section, &words);
    return (words.count == 1 || (words.count == 2 && str_eq(words.items[0], "profile"))) &&
           str_eq(words.items[words.count - 1], name);
}

static int on_setting(void *user, const char *section, const char *name, const char *cut_value)
{
    struct profile_reader *reader = user;
    const char *value = reader->line + strcspn(reader->line, "=:") + 1;

    (void)cut_value;
    if (value > reader->line_end || !is_section_of(section, reader->name))
        return 1;
    for (size_t i = 0; i < ARRAY_SIZE(unsupported_names); i++)
        if (strcasecmp(name, unsupported_names[i]) == 0)
            reader->unsupported = unsupported_names[i];
    for (size_t i = 0; i < SETTING_COUNT; i++)
        if (strcasecmp(name, setting_names[i]) == 0) {
            secret_free(reader->values[i]);
            reader->values[i] = xstrndup(value, (size_t)(reader->line_end - value));
        }
    return 1;
}

/* A key without its quotes or a comment after it. Anything odder is left for aws_keys_set() to refuse. */
static char *bare_key(const char *value)
{
    auto_strvec struct strvec words = { 0 };
    char *key = split_words(str_or(value, ""), &words) ? strvec_join(&words, " ") : xstrdup(" ");

    ptrvec_foreach(char, word, &words)
        explicit_bzero(word, strlen(word));
    return key;
}

static int fill_profile(const struct profile_reader *reader, struct aws_profile *profile, struct error *err)
{
    char *const *values = reader->values;

    if (reader->unsupported)
        return error_set(err, ERR_CONFIG,
                         "it uses %s, which scloud cannot; give it keys or a credential_process instead",
                         reader->unsupported);
    if (values[KEY_ID] || values[SECRET_KEY]) {
        char *bare[] = { bare_key(values[KEY_ID]), bare_key(values[SECRET_KEY]),
                         bare_key(values[SESSION_TOKEN]) };
        int rc = aws_keys_set(&profile->keys, bare[KEY_ID], bare[SECRET_KEY], bare[SESSION_TOKEN], err);

        for (size_t i = 0; i < ARRAY_SIZE(bare); i++)
            secret_free(bare[i]);
        return rc;
    }
    if (values[PROCESS] && (!split_words(values[PROCESS], &profile->process) || !profile->process.count))
        return error_set(err, ERR_CONFIG, "credential_process is empty or has an unclosed quote");
    return 0;
}

int aws_profile_parse(const char *text, const char *name, struct aws_profile *profile, struct error *err)
{
    struct profile_reader reader = { .name = name, .rest = text };
    int bad_line = ini_parse_stream(next_line, &reader, on_setting, &reader), rc = 0;

    if (bad_line)
        rc = error_set(err, ERR_CONFIG,
                       "line %d is neither [PROFILE] nor NAME = VALUE; use the form of ~/.aws/credentials",
                       bad_line);
    else if (fill_profile(&reader, profile, err) < 0)
        rc = error_prefix(err, "profile %s", name);
    for (size_t i = 0; i < SETTING_COUNT; i++)
        secret_free(reader.values[i]);
    return rc;
}

void aws_profile_release(struct aws_profile *profile)
{
    aws_keys_release(&profile->keys);
    strvec_release(&profile->process);
}
