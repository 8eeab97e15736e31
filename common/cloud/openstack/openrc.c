/* openrc.c - the OS_* variables of an openrc file, which is read and never run
 *
 * Quoting, and variables that the file itself has set, mean what they do to a shell. A value that only a
 * running shell could know is an error if a login needs it, and any other command is passed over.
 */
#include "cloud/openstack/credentials.h"
#include "util/text.h"

#define BLANKS " \t\r"
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

enum {
    VALUE_LIMIT = 4096
};

static const char prompts[] = "is asked for at a prompt, so this file cannot work unattended; download an "
                              "application credential instead, or write the value in the file";
static const char needs_shell[] = "needs a shell to work it out; write the value itself, in single quotes";

struct variable {
    char *name, *value;
    const char *problem; /* why the value is not known */
    int line;
};

struct script {
    const char *at;
    int line, command_line;
    int conditions; /* how many "if"s are open */
    struct ptrvec variables;
    struct strmap by_name;
};

struct word {
    struct strbuf text;
    const char *problem;
};

static void word_release(struct word *word)
{
    strbuf_wipe(&word->text);
}
#define auto_word __attribute__((cleanup(word_release)))

static struct variable *assign(struct script *script, const char *name, size_t length, const char *value,
                               const char *problem)
{
    auto_free char *key = xstrndup(name, length);
    struct variable *variable = strmap_get(&script->by_name, key);

    if (!variable) {
        variable = xcalloc(1, sizeof(*variable));
        variable->name = take(key);
        ptrvec_add(&script->variables, variable);
        strmap_put(&script->by_name, variable->name, variable);
    }
    secret_free(variable->value);
    variable->value = xstrdup(value);
    variable->problem = problem || !script->conditions ? problem : "is set under an \"if\"; set it outside";
    variable->line = script->command_line;
    return variable;
}

static char next(struct script *script)
{
    script->line += *script->at == '\n';
    return *script->at++;
}

/* After a '$'. */
static void expand(struct script *script, struct word *word)
{
    bool braced = *script->at == '{';
    size_t length = strspn(script->at + braced, NAME_CHARACTERS);
    auto_free char *name = xstrndup(script->at + braced, length);
    const struct variable *variable = strmap_get(&script->by_name, name);

    if (!length && (!*script->at || !strchr("{($!?#@*-'", *script->at))) {
        strbuf_putc(&word->text, '$');
        return;
    }
    script->at += braced + length;
    if (!variable || (braced && *script->at != '}'))
        word->problem = needs_shell;
    else if (variable->problem)
        word->problem = variable->problem;
    else if (word->text.length <= VALUE_LIMIT)
        strbuf_puts(&word->text, variable->value);
    script->at += braced && *script->at == '}';
}

/* After a backslash. Horizon also escapes ' and ! in the names that it writes, where a shell would keep the
 * backslash. It escapes no secret, so those are read just as a shell reads them. */
static void unescape(struct script *script, struct word *word, bool quoted)
{
    const char *start = strbuf_str(&word->text);
    bool is_name = str_starts(start, "OS_") && memmem(start, strcspn(start, "="), "NAME", 4);

    if (!*script->at || (quoted && !strchr(is_name ? "\\`$\"\n'!" : "\\`$\"\n", *script->at)))
        strbuf_putc(&word->text, '\\');
    else if (next(script) != '\n')
        strbuf_putc(&word->text, script->at[-1]);
}

/* Read the command's next word. False at its end. */
static bool read_word(struct script *script, struct word *word)
{
    char quote = 0;

    word_release(word);
    *word = (struct word){ 0 };
    for (script->at += strspn(script->at, BLANKS); str_starts(script->at, "\\\n"); script->line++)
        script->at += 2 + strspn(script->at + 2, BLANKS);
    if (*script->at == '#')
        script->at += strcspn(script->at, "\n");
    if (!*script->at || strchr("\n;", *script->at))
        return false;
    while (*script->at && (quote || !strchr(BLANKS "\n;", *script->at))) {
        char c = next(script);
        if (c == quote)
            quote = 0;
        else if (!quote && (c == '"' || c == '\''))
            quote = c;
        else if (quote != '\'' && c == '\\')
            unescape(script, word, quote);
        else if (quote != '\'' && c == '$')
            expand(script, word);
        else if ((quote != '\'' && c == '`') || (!quote && strchr("&|<>()", c)))
            word->problem = needs_shell;
        else if (!quote && (str_starts(script->at - 1, "“") || str_starts(script->at - 1, "‘")))
            word->problem = "is in typographic quotes; use straight ones";
        else if (word->text.length <= VALUE_LIMIT)
            strbuf_putc(&word->text, c);
    }
    if (word->text.length > VALUE_LIMIT)
        word->problem = "is too long";
    if (quote)
        word->problem = "has a quote that is never closed";
    return true;
}

/* The length of NAME in "NAME=VALUE", or 0. */
static size_t assigned_name(const char *word)
{
    size_t length = strspn(word, NAME_CHARACTERS);

    return word[length] == '=' ? length : 0;
}

/* From 'word' to the end of the command. */
static void read_assignments(struct script *script, struct word *word)
{
    struct variable *last = NULL;
    auto_free char *bare = NULL;

    do {
        const char *text = strbuf_str(&word->text);
        size_t length = assigned_name(text);

        if (length)
            last = assign(script, text, length, text + length + 1, word->problem);
        else if (*text == '=' && bare)
            assign(script, bare, strlen(bare), "", "has a space before its \"=\"; remove it");
        else if (last && !last->problem && !str_starts(text, "OS_"))
            last->problem = "holds a space; put the value in quotes";
        str_set(&bare, length ? NULL : text);
    } while (read_word(script, word));
}

static void read_command(struct script *script)
{
    auto_word struct word word = { 0 };

    script->command_line = script->line;
    if (!read_word(script, &word))
        return;
    if ((str_eq(word.text.data, "then") || str_eq(word.text.data, "else")) && !read_word(script, &word))
        return;

    const char *verb = strbuf_str(&word.text);
    bool unsets = str_eq(verb, "unset") && !script->conditions, reads = str_eq(verb, "read");

    script->conditions += str_eq(verb, "if") - (script->conditions && str_eq(verb, "fi"));
    if (assigned_name(verb) || str_starts(verb, "OS_") || str_eq(verb, "export") || str_eq(verb, "declare")) {
        read_assignments(script, &word);
        return;
    }
    while (read_word(script, &word))
        if (unsets || reads)
            assign(script, strbuf_str(&word.text), word.text.length, "", reads ? prompts : NULL);
}

bool openstack_is_openrc(const char *text)
{
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += strspn(line, BLANKS "\n");
        if (str_starts(line, "export") || str_starts(line, "declare -x"))
            line += *line == 'e' ? strlen("export") : strlen("declare -x");
        line += strspn(line, BLANKS);
        if (str_starts(line, "OS_") && assigned_name(line))
            return true;
    }
    return false;
}

int openstack_openrc_parse(const char *text, const char *path, struct openstack_credentials *credentials,
                           struct error *err)
{
    struct script script = { .at = text, .line = 1 };
    int rc = 0;

    while (*script.at) {
        read_command(&script);
        if (*script.at)
            next(&script);
    }
    ptrvec_foreach(struct variable, variable, &script.variables) {
        const char *name = variable->name;

        if (rc == 0 && str_starts(name, "OS_") && openstack_credentials_field(credentials, name + 3)) {
            if (variable->problem)
                rc =
                    error_set(err, ERR_CONFIG, "%s:%d: %s %s", path, variable->line, name, variable->problem);
            else if (*variable->value)
                openstack_credentials_set(credentials, name + 3, variable->value);
        }
        free(variable->name);
        secret_free(variable->value);
        free(variable);
    }
    ptrvec_release(&script.variables);
    strmap_release(&script.by_name);
    return rc;
}
