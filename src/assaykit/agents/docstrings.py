"""What a docstring says of a function and its parameters, in the Google, NumPy or Sphinx style."""

import re
from collections.abc import Iterable

_SECTION = re.compile(
    r"(?m)^(?:(?:Args|Arguments|Parameters|Returns|Yields|Raises):$|\w[\w ]*\n-{3,}$|:(?:param|returns?|raises)\b)"
)


def read_docstring(text: str, parameters: Iterable[str]) -> tuple[str, dict[str, str]]:
    """The description, and that of each parameter which has one."""
    section = _SECTION.search(text)
    start = section.start() if section else len(text)
    described = {name: said for name in parameters if (said := _described(name, text[start:]))}
    return text[:start].strip(), described


def _described(name: str, sections: str) -> str:
    sphinx = rf"^:param (?:[^:\n]+ )?{name}:(.*(?:\n +.+)*)"
    numpy = rf"^{name} *(?::.*)?((?:\n +.+)+)"
    google = rf"^(?P<margin> +){name}(?: \(.*?\))?:(?P<said>.*(?:\n(?P=margin) +.+)*)"
    for style in (sphinx, numpy, google):
        if found := re.search(style, sections, re.MULTILINE):
            return " ".join(found.groups()[-1].split())
    return ""
