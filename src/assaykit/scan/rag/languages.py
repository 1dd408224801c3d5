"""Catches a writer that kept to the passage's language, or to English, when it was asked for another."""

import regex

_SCRIPTS = {
    "ja japanese": r"\p{Hiragana}\p{Katakana}",
    "zh chinese": r"\p{Han}",
    "ko korean": r"\p{Hangul}",
    "ru russian uk ukrainian bg bulgarian": r"\p{Cyrillic}",
    "ar arabic fa persian ur urdu": r"\p{Arabic}",
    "he hebrew": r"\p{Hebrew}",
    "el greek": r"\p{Greek}",
    "hi hindi": r"\p{Devanagari}",
    "th thai": r"\p{Thai}",
}
_WORDS = {
    "en english": "a about after all also an and any are as at be been before but by can do does each for from has "
    "have how i if in into is it its may more must my no not of on one only or other our should so such than that the "
    "their them then there these they this to up was we were what when where which who why will with you your",
    "de german": "als an auch auf aus bei bis das dass dem den der des die du ein eine einen es für gibt hat ich im in "
    "ist kann man mein meine mit muss nach nicht oder sich sie sind um und von wann warum was welche welchen welcher "
    "welches wenn wer werden wie wird wo zu zum",
    "fr french": "au avec ce combien comment dans de des du en est et il je la le les mon ne on ou où par pas peut "
    "pour pourquoi quand que quel quelle quelles quels qui sont sur un une",
    "es spanish": "al como cómo con cuál cuándo cuánto cuántos de del dónde el en es hay la las lo los mi no para por "
    "puede puedo que qué quién se si son un una",
    "it italian": "che chi come con cosa da dei del della di dove è gli il in la le mio non per perché posso qual "
    "quale quali quando quanti quanto se si sono un una",
    "pt portuguese": "as com como da de do dos é em meu na não no o onde os para por posso quais qual quando quanto "
    "quantos que quem são se um uma",
    "nl dutch": "als dat de die een en er het hoe hoeveel ik in is kan met mijn moet niet op te van voor waar waarom "
    "wanneer wat welke wie wordt zijn",
}
_SCRIPT_OF = {name: script for names, script in _SCRIPTS.items() for name in names.split()}
_WORDS_OF = {name: frozenset(words.split()) for names, words in _WORDS.items() for name in names.split()}
COMMON_WORDS = frozenset[str]().union(*_WORDS_OF.values())
COMMON_IN_ENGLISH = _WORDS_OF["en"]


def is_in_another(text: str, language: str) -> bool:
    """Only on plain evidence, and never for a language that is not listed here."""
    name = "" if "latn" in language.lower() else regex.split(r"[-_ ]", language.lower())[0]
    if name in _SCRIPT_OF:
        return not regex.search(f"[{_SCRIPT_OF[name]}]", text)
    if name not in _WORDS_OF:
        return False
    words, own = set(regex.findall(r"\p{Latin}+", text.lower())), _WORDS_OF[name]
    if not words & own and regex.search(r"[^\P{L}\p{Latin}]{3}", text):
        return True
    return any(len(words & (other - own)) >= 2 and not words & (own - other) for other in _WORDS_OF.values())
