/* Where no strong ETag tells versions apart, Last-Modified has to. But some servers put the present
 * time there. Their date goes on moving while the bytes stay, which a changed object's does not. */
#ifndef WPX_SOURCE_REMOTE_DATES_H
#define WPX_SOURCE_REMOTE_DATES_H

#include "source/remote/fetch.h"

/* Fails if the date of a later reply shows that the object has changed. It may make requests. */
wpx_status dates_check(remote_object *object, const object_version *seen, wpx_error *error);

/* Sets the object's `dates`, if its own date may be the present time. It may make requests. */
wpx_status dates_judge(remote_object *object, wpx_error *error);

#endif
