/* Finds the orientation in a PNG's text chunks, where writers put XMP and, before the eXIf chunk
 * existed, EXIF. */
#ifndef WPX_FORMAT_PNG_TEXT_H
#define WPX_FORMAT_PNG_TEXT_H

#include "format/orientation.h"
#include "warpix.h"

/* A keyword has at most 79 bytes, and a NUL behind them. */
#define KEYWORD_BYTES 80

typedef enum text_chunk { PLAIN_TEXT, DEFLATED_TEXT, INTERNATIONAL_TEXT } text_chunk;
typedef enum text_topic { TEXT_OTHER, TEXT_XMP, TEXT_HEX_EXIF } text_topic;

/* Steps over the keyword at the start of a chunk, unless the topic is TEXT_OTHER. */
text_topic png_text_topic(reader *chunk);

/* `rest` is what follows the keyword. */
wpx_status png_search_text(text_chunk kind, text_topic topic, reader rest,
                           orientation_search *search, wpx_error *error);

#endif
