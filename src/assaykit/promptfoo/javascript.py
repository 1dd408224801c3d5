"""The JavaScript assertions that an `inline` check can say. They are matched as text, and never run."""

import functools
import re

_STRING = r"""(?:"[^"\\]+"|'[^'\\]+')"""
_NUMBER = r"-?(?:0|[1-9]\d*)(?:\.\d+)?"
# Only forms that mean the same in both. For one, `json.a.b !== 1` does not: it throws in JavaScript if there is no `a`.
_TEST = re.compile(
    rf"""(?x)\s*(
      !?output(?:\.trim\(\))?(?P<lower>\.toLowerCase\(\))?\.(?:includes|startsWith|endsWith)\((?P<needle>{_STRING})\)
    | output(?:\.trim\(\))?\.length \s* (?:[<>]=?|[=!]==?) \s* {_NUMBER}
    | output(?:\.trim\(\))? \s* [=!]==? \s* {_STRING}
    | JSON\.parse\(output\)(?:\.[A-Za-z_]\w*|\[\d+\])+ \s*
        (?:===\s*(?:{_STRING}|true|false|null)|(?:===|[<>]=?)\s*{_NUMBER})
    )\s*(?:&&(?!\s*$)|;?\s*$)"""
)


@functools.cache
def as_inline(code: str) -> str | None:
    tests, done, code = [], 0, code.rstrip()
    while done < len(code):
        test = _TEST.match(code, done)
        if "\n" in code or not test or (test["lower"] and test["needle"] != test["needle"].lower()):
            return None
        tests.append(re.sub(r"^JSON\.parse\(output\)", "json", re.sub(r"^(!?)output", r"\1response", test[1])))
        done = test.end()
    return " && ".join(tests)
