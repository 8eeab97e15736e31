/* oauth.h - one bearer token for all of a driver's threads, renewed before it runs out */
#pragma once
#include "cloud/http.h"

struct oauth_token {
    char *text;      /* release with secret_free() */
    double lifetime; /* seconds from now */
};

/* The driver's own login, never run on two threads at once. It fills 'token', or returns -1 with ERR_AUTH if
 * the credentials were refused, or with whatever http_send() or a file gave. */
typedef int oauth_fetch(void *context, struct oauth_token *token, struct error *err);

/* Read "access_token" and "expires_in" (a number or a string) from a token endpoint's 2xx body. ERR_OUTAGE.
 */
int oauth_parse_token(const char *body, size_t length, struct oauth_token *token, struct error *err);

/* Does no I/O. 'http' and 'context' outlive the result. */
NEVER_NULL struct oauth *oauth_create(struct http *http, oauth_fetch *fetch, void *context);
void oauth_destroy(struct oauth *oauth); /* accepts NULL */

/* http_send() with an Authorization header. It is for the caller to see that the URL deserves the token.
 *
 * A 401 leads to one more login and one repeat; a second 401 is handed back as the reply. If the login fails,
 * nothing was carried out, so the error is never ERR_UNCERTAIN: a login with no answer is ERR_OUTAGE. A
 * refused login sets 'login_refused', and for some seconds every call gets that error without trying, so
 * that a burst of calls cannot lock the account. Release 'reply' either way. */
int oauth_send(struct oauth *oauth, const struct http_request *request, struct http_reply *reply,
               struct error *err);
