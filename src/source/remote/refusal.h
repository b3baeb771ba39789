/* What a server's refusal says. Its own sentences are never repeated: they may quote the request.
 */
#ifndef WPX_SOURCE_REMOTE_REFUSAL_H
#define WPX_SOURCE_REMOTE_REFUSAL_H

#include "source/remote/target.h"

/* Copies the text of an element of S3's error document; empty if it is absent or does not fit. */
void refusal_field(const refusal *reply, const char *element, char *text, size_t capacity);

bool refusal_says_expired(const refusal *reply);

/* Sets the error for a refusal, and returns REFUSAL_FINAL or REFUSAL_PASSING. `advice` ends the
 * message of a denial; it may be NULL. */
refusal_verdict refusal_describe(const refusal *reply, const char *advice, wpx_error *error);

#endif
