/* Reading a token. The cache itself needs a server, so tests/drivers/test_azure.py covers it. */
#include "cloud/oauth.h"
#include "unit.h"

static const struct {
    const char *body, *text;
    double lifetime;
} replies[] = {
    { "{\"access_token\":\"a.b-c\",\"expires_in\":3599}", "a.b-c", 3599 },
    { "{\"access_token\":\"t\",\"expires_in\":\"3599\"}", "t", 3599 },
    { "{\"access_token\":\"t\"}", "t", 600 },
    { "{\"access_token\":\"t\",\"expires_in\":-5}", "t", 0 },
    { "{\"access_token\":\"t\",\"expires_in\":1e99}", "t", 86400 },
    { "{\"access_token\":\"t\\r\\nHost: other\"}" },
    { "{\"access_token\":\"\"}" },
    { "{\"access_token\":7}" },
    { "<html>" },
};

START_TEST(token_reply)
{
    struct oauth_token token = { 0 };
    struct error err = { 0 };
    int rc = oauth_parse_token(replies[_i].body, strlen(replies[_i].body), &token, &err);

    ck_assert_int_eq(rc, replies[_i].text ? 0 : -1);
    ck_assert_int_eq(err.cls, replies[_i].text ? ERR_NONE : ERR_OUTAGE);
    ck_assert_pstr_eq(token.text, replies[_i].text);
    ck_assert(token.lifetime == replies[_i].lifetime);
    secret_free(token.text);
}
END_TEST

void add_tests(TCase *tests)
{
    add_table(tests, token_reply, replies);
}
