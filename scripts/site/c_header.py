"""Turns warpix.h into reStructuredText for Sphinx's C domain.

The header's comments are plain ones, which Doxygen and its like pass over.
"""

import re
from textwrap import indent

_PIECE = re.compile(
    r"""^(?:
        /\*(?P<comment>.*?)\*/
      | WPX_API\ (?P<function>[^;]+);
      | (?P<type>typedef\ (?:[^;{]+\{.*?\}\ \w+|[^;{]+);)
      | (?P<macro>\#ifdef\ __cplusplus\n\#define.*?\#endif|\#define\ WPX_[^\n]+)
    )""",
    re.M | re.S | re.X,
)


def _prose(comment: str) -> str:
    text = re.sub(r"^ \*( |$)", "", comment.strip(" "), flags=re.M).replace("*", r"\*")
    return re.sub(r"^(?=- )", "\n", text.strip(), flags=re.M)


def _declaration(kind: str, code: str, comment: str) -> str:
    if kind == "function":
        return f".. c:function:: {' '.join(code.split())}\n\n{indent(comment, '   ')}"
    name = re.search(r"(\w+);$" if kind == "type" else r"#define (\w+)", code)[1]
    body = f"{comment}\n\n.. code-block:: c\n\n{indent(code, '   ')}"
    return f".. c:{kind}:: {name}\n\n{indent(body, '   ')}"


def as_rst(header: str) -> str:
    parts, comment = [], ""
    for piece in _PIECE.finditer(header):
        kind, text = piece.lastgroup, piece[piece.lastgroup]
        if kind != "comment":
            parts.append(_declaration(kind, text, comment))
            # A comment on several functions is repeated for each.
            is_shared = re.search(r"^These |\. Both may ", comment)
            if not (is_shared and header.startswith("\nWPX_API", piece.end())):
                comment = ""
        elif section := re.match(r" ---- (.+?) -+(.*)", text, re.S):
            parts += [f"{section[1]}\n{'-' * len(section[1])}", _prose(section[2])]
        elif piece.start() == 0:
            parts.append(_prose(text))
        else:
            comment = _prose(text)
    return "\n" + "\n\n".join(parts) + "\n"
