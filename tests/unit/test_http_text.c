/* The parts of cloud/http.c that need no server. */
#include "cloud/http.h"
#include "unit.h"

START_TEST(escapes_all_but_unreserved_characters)
{
    auto_strbuf struct strbuf url = { 0 };

    url_escape(&url, "");
    url_escape(&url, "aZ9-._~ /?&=#%+\n\u00e9");
    ck_assert_str_eq(url.data, "aZ9-._~%20%2F%3F%26%3D%23%25%2B%0A%C3%A9");
}
END_TEST

START_TEST(builds_a_form)
{
    auto_strbuf struct strbuf form = { 0 };

    form_add(&form, "a b", "c+d %20&e=f");
    form_add(&form, "empty", "");
    ck_assert_str_eq(form.data, "a+b=c%2Bd+%2520%26e%3Df&empty=");
}
END_TEST

static const struct {
    const char *url;
    bool same;
} origins[] = {
    { "https://api.example/other?page=2", true },
    { "HTTPS://API.example:443", true },
    { "http://api.example:443/", false },
    { "https://api.example:8443/", false },
    { "https://api.example.other.example/", false },
    { "https://api.example@other.example/", false },
    { "https://other.example/api.example", false },
    { "https://other.example#@api.example/", false },
    { "api.example/v1", false },
    { "/v1", false },
    { "", false },
};

START_TEST(compares_origins)
{
    ck_assert_int_eq(url_same_origin("https://api.example/v1", origins[_i].url), origins[_i].same);
    ck_assert_int_eq(url_same_origin(origins[_i].url, "https://api.example/v1"), origins[_i].same);
}
END_TEST

START_TEST(finds_a_header_by_its_whole_name)
{
    auto_http_reply struct http_reply reply = { 0 };

    strvec_split(&reply.headers, "HTTP/1.1 200 OK|X-Token-Age: 1|x-token: \ta:b|Empty:", "|");
    ck_assert_pstr_eq(http_header(&reply, "X-Token"), "a:b");
    ck_assert_pstr_eq(http_header(&reply, "empty"), "");
    ck_assert_ptr_null(http_header(&reply, "X"));
}
END_TEST

static const struct {
    const char *bytes;
    size_t length;
    const char *text;
} encodings[] = {
    { "", 0, "" },
    { "f", 1, "Zg==" },
    { "fo", 2, "Zm8=" },
    { "foo", 3, "Zm9v" },
    { "\xfb\xff\0\0", 4, "+/8AAA==" },
};

START_TEST(base64_goes_both_ways)
{
    auto_free char *text = base64_encode(encodings[_i].bytes, encodings[_i].length);
    auto_strbuf struct strbuf bytes = { 0 };

    ck_assert_str_eq(text, encodings[_i].text);
    ck_assert_int_eq(base64_decode(text, &bytes), 0);
    ck_assert_uint_eq(bytes.length, encodings[_i].length);
    ck_assert_mem_eq(strbuf_str(&bytes), encodings[_i].bytes, bytes.length);
}
END_TEST

static const struct {
    const char *text, *bytes;
} decodings[] = {
    { "Zm9v\r\nYmFy\n", "foobar" }, { "Zm9" }, { "Zm9v!mFy" }, { "Zg==Zg==" }, { "Zm9v-mFy" },
};

START_TEST(base64_is_decoded_whole_or_not_at_all)
{
    auto_strbuf struct strbuf bytes = { 0 };

    ck_assert_int_eq(base64_decode(decodings[_i].text, &bytes), decodings[_i].bytes ? 0 : -1);
    ck_assert_pstr_eq(bytes.data, decodings[_i].bytes);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, escapes_all_but_unreserved_characters);
    tcase_add_test(tests, builds_a_form);
    add_table(tests, compares_origins, origins);
    tcase_add_test(tests, finds_a_header_by_its_whole_name);
    add_table(tests, base64_goes_both_ways, encodings);
    add_table(tests, base64_is_decoded_whole_or_not_at_all, decodings);
}
