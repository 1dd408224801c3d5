"""Reading, chunking and grouping a knowledge base."""

import io
import random
import sys
from collections import Counter

import pandas
import pypdf
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ragmodel import vector_of

from assaykit.checks.analysis.quotes import is_quoted
from assaykit.core.errors import AssayError
from assaykit.scan import Document, KnowledgeBase
from assaykit.scan.rag.chunking import MOST_CHARACTERS, chunks_of
from assaykit.scan.rag.index import Embeddings, Words, best, topics_of
from assaykit.scan.rag.languages import is_in_another
from assaykit.scan.rag.pages import text_of_page
from assaykit.scan.rag.writing import Wishes


def pdf(*pages, password=None):
    from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

    def mapping(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    writer, stream = pypdf.PdfWriter(), io.BytesIO()
    font = mapping(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in pages:
        page, content = writer.add_blank_page(600, 800), DecodedStreamObject()
        content.set_data(f"BT /F1 12 Tf 50 700 Td ({text}) Tj ET".encode() if text else b"0 0 9 9 re f")
        page[NameObject("/Resources")] = mapping(Font=mapping(F1=font))
        page.replace_contents(content)
    if password:
        writer.encrypt(password, algorithm="AES-256")
    writer.write(stream)
    return stream.getvalue()


@pytest.fixture
def files(akit, monkeypatch):
    monkeypatch.chdir(akit.folder)
    return akit


def test_a_folder_is_read_and_what_is_left_out_is_said(files):
    page = """<title>Shop</title><style>p {}</style><nav><a>Home</a></nav><h1>Tea &amp;\n <i>cake</i></h1>
        <p>It costs <b>5</b>&nbsp;€.<script>no()</script><table><tr><td>a<td>b</table><pre># kept\n  so</pre>"""
    for name, content in {
        "a.md": b"\xef\xbb\xbf---\r\ntitle: Guide\r\n---\r\n## Use\r\n<!-- no -->Run it.\r\n```\r\n# code\r\n```\r\n",
        "b.HTML": page.encode(),
        "deep/c.txt": "Plain\xa0te\xadxt.".encode(),
        "d.pdf": pdf("Page one says this.", ""),
        "scanned.pdf": pdf(""),
        "locked.pdf": pdf("Hidden.", password="x"),
        "broken.pdf": b"%PDF-1.4 and no more",
        "latin.txt": "café".encode("cp1252"),
        "empty.md": b"",
        "x.docx": b"",
        "logo.png": b"",
        ".git/HEAD.md": b"No.",
    }.items():
        files.write(f"kb/{name}", content)
    knowledge = KnowledgeBase.of("kb")
    assert [passage[:3] for passage in knowledge.passages] == [
        ("Run it.\n```\n# code\n```", "kb/a.md", "Guide > Use"),
        ("It costs 5 €.\n\n | a | b\n\n```\n# kept\n  so\n```", "kb/b.HTML", "Tea & cake"),
        ("Page one says this.", "kb/d.pdf, page 1", ""),
        ("Plain text.", "kb/deep/c.txt", ""),
    ]
    causes = [
        "1 file of other kinds (.docx)",
        "cannot read the PDF",
        "1 page (2)",
        "no text",
        "UTF-8",
        "password",
        "OCR",
    ]
    for remark, cause in zip(knowledge.unread, causes, strict=True):
        assert cause in remark
    with pytest.raises(AssayError, match="scanned"):
        KnowledgeBase.of("kb/scanned.pdf")
    files.write("scans/one.pdf", pdf(""))
    with pytest.raises(AssayError, match=r"no text to ask about.*\n.*OCR"):
        _ = KnowledgeBase.of("scans").passages


def test_a_page_is_read_without_what_surrounds_it():
    menu = '<div role="navigation"><div>Next</div>Previous</div>'
    body = "<h2>Fees<a>¶</a></h2><ul><li><p>None</p></ul><table><tr><td><p>Tea</p></td><td><p>5</p></td></tr></table>"
    for page in (menu + body, f'Press S<div role="main"><div>{body}</div>{menu}</div>© Us', f"Ad<main>{body}"):
        assert list(chunks_of(text_of_page(page))) == [("Fees", "- None\n\n | Tea | 5")]


def test_underlined_headings_and_a_tables_columns_stay_with_their_passages(files):
    files.write("a.rst", "=====\nGuide\n=====\n\nUse\n~~~~~\n\nRun it::\n\n  # first\n  go\n")
    (passage,) = KnowledgeBase.of("a.rst").passages
    assert (passage.heading, passage.text) == ("Guide > Use", "Run it::\n\n    # first\n  go")
    rows = [f"| Part no. {at} | {at} |" for at in range(200)]
    first, *others = chunks_of("\n".join(["# Prices", "| Part | Euros |", "|---|---|", *rows]))
    assert (first[0], {heading for heading, _ in others}) == ("Prices", {"Prices\n| Part | Euros |"})
    assert [line for _, chunk in (first, *others) for line in chunk.splitlines()][2:] == rows


def test_a_question_in_another_language_is_told_from_one_that_cites_it():
    questions = {
        "en": "What does 返品について mean in the form?",
        "de-CH": "Was bedeutet der Fehler 'file is not in the index'?",
        "French": "Combien de temps dure la garantie et que signifie « the end » ?",
        "es": "¿Cuál es el plazo de la devolución?",
        "ja": "bzip2の既定のブロックサイズは何ですか",
    }
    for language, question in questions.items():
        assert not is_in_another(question, language)
        assert is_in_another("Which option shows the progress in detail?", language) == (language != "en")
        assert not is_in_another(question, "sv")
    assert is_in_another(questions["ja"], "en")
    assert is_in_another("Wie lange gilt die Garantie?", "en")


@pytest.mark.parametrize("library", ["pypdf", "numpy"])
def test_a_missing_extra_names_its_command(files, monkeypatch, library):
    files.write("kb/a.pdf", pdf("Text."))
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(AssayError, match=r'pip install "\.\[rag\]"'):
        KnowledgeBase.of("kb") and Embeddings(1)


def test_a_table_gives_the_same_passages_in_any_form(files):
    rows = [
        {"id": 1, "Question": "Price?", "Answer": "5, or 6", "Topic": "billing"},
        {"id": 2, "Question": "Open?", "Answer": None, "Topic": None},
    ]
    frame = pandas.DataFrame(rows)
    frame.to_excel("t.xlsx", index=False)
    frame.to_json("t.jsonl", orient="records", lines=True)
    files.write("t.csv", "Our FAQ\n\n" + frame.to_csv(index=False, sep=";"))
    for table in (frame, "t.xlsx", "t.jsonl", "t.csv"):
        found = [(passage.text, passage.topic) for passage in KnowledgeBase.of(table).passages]
        assert found == [("Question: Price?\nAnswer: 5, or 6", "billing"), ("Question: Open?", None)]
    assert KnowledgeBase.from_files("t.csv", columns=["answer"]).passages[0][:2] == ("5, or 6", "t.csv, row 4")
    with pytest.raises(AssayError, match="did you mean `Answer`"):
        KnowledgeBase.from_pandas(frame, ["anwser"])
    with pytest.raises(TypeError, match="document 2 is a NoneType"):
        KnowledgeBase(["a", None])


@given(st.lists(st.sampled_from(["word ", "It ends. ", "\n", "\n\n", "x" * 700, "日本語。", "- 1 "]), max_size=400))
def test_chunks_are_bounded_and_lose_nothing(pieces):
    chunks = [chunk for _, chunk in chunks_of("".join(pieces))]
    assert all(len(chunk) <= MOST_CHARACTERS for chunk in chunks)
    assert [*filter(str.isalnum, "".join(chunks))] == [*filter(str.isalnum, "".join(pieces))]


@given(st.integers(0, 70), st.integers(0, 15))
def test_a_quote_is_found_across_any_cut_that_leaves_enough_of_it(cut, overlap):
    text = "Some words. Refunds take five working days after the parcel arrives. More words."
    quote, chunks = text[12:68], [text[max(0, cut - overlap) :], text[:cut]]
    assert is_quoted(quote, chunks) or not (cut <= 12 or 22 <= cut <= 57 or cut >= 68)
    assert not is_quoted(quote.replace("five", "nine"), chunks)


@pytest.mark.parametrize("other", ["It is 15 degrees", "It is -1.5 degrees", "It is 1-5 degrees", "..."])
def test_another_figure_is_another_quote(other):
    assert not is_quoted(other, ["It is 1.5 degrees outside"])


@pytest.mark.parametrize("embedded", [False, True])
def test_topics_do_not_mix_subjects(embedded):
    subjects = [
        "invoice payment refund card billing charge tax receipt",
        "parcel courier delivery address customs tracking warehouse freight",
        "password login account token session profile username lockout",
        "返品 交換 期限 送料 商品 店舗 保証 修理",
    ]
    chance = random.Random(0)
    texts = [" ".join(["our shop has", *chance.choices(subjects[at % 4].split(), k=12)]) for at in range(80)]
    passages = KnowledgeBase(texts).passages
    space = words = Words(passages, lambda *_: None)
    if embedded:
        space = Embeddings(80)
        space.take(0, [vector_of(text, 512) for text in texts])
    topics = topics_of(passages, words, space, seed=42)
    assert sum(map(len, topics.values())) == 80
    for name, members in topics.items():
        (subject,) = {at % 4 for at in members}
        assert set(name.split("-")) <= set(subjects[subject].split())
    assert best(words.search("返品の期限は"), 1)[0] % 4 == 3


def test_documents_may_name_their_topics():
    topics = ["Billing", "billing.", None]
    passages = KnowledgeBase([Document(f"Parcel {at}.", {"topic": each}) for at, each in enumerate(topics)]).passages
    words = Words(passages, lambda *_: None)
    assert topics_of(passages, words, words, seed=1) == {"Billing": [0, 1], "parcel": [2]}


@given(st.integers(1, 8), st.integers(1, 5), st.integers(1, 3))
def test_every_kind_is_asked_in_every_language(kinds, languages, times):
    slots = Wishes(kinds * languages * times, range(kinds), range(languages), None, 0).slots
    assert list(Counter(slots).values()) == [times] * kinds * languages
