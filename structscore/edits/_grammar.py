"""Keep number, tense and "a" or "an" right around an edit."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache

from ..text._api import lexicon
from ._meaning import counted_noun
from ._rules import Change
from ._wordnet import PLURAL_ONLY, base_forms
from ._words import TaggedWord

_PLURAL_VERBS = {"is": "are", "was": "were", "has": "have", "does": "do"}
_OPENERS = lexicon.CONJUNCTIONS | lexicon.CLAUSE_OPENERS
_BEFORE_SUBJECT = ("just", "only", "the")


@lru_cache(2**16)
def inflect(phrase: str, pos: str, tag: str) -> str:
    """Put a noun, verb or adjective, which may be several words, into the form of a Penn tag."""
    if not phrase or pos not in ("noun", "verb", "adj") or tag == "JJ":
        return phrase
    words = phrase.split()
    end = words.index("of", 1) if "of" in words[1:] else len(words)
    head = 0 if pos == "verb" else end - 1
    prefix, hyphen, last = words[head].rpartition("-")
    if last.isalpha() and last.islower():
        words[head] = prefix + hyphen + _inflect_word(last, pos, tag)
    return " ".join(words)


def _inflect_word(word: str, pos: str, tag: str) -> str:
    from lemminflect import getAllLemmas, getInflection  # type: ignore[import-untyped]

    if word in ("people", "person") and pos == "noun":
        return "person" if tag == "NN" else "people"
    if pos == "noun" and word in PLURAL_ONLY:
        return word
    lemmas = getAllLemmas(word, pos.upper()).get(pos.upper()) or base_forms(word, pos) or (word,)
    lemma = word if word in lemmas and pos == "verb" else lemmas[0]
    if (lemma, tag) == ("be", "VBP"):
        return "are"
    if tag == "NN":
        return lemma
    if forms := getInflection(lemma, tag, inflect_oov=pos != "adj"):
        return forms[0]
    return {"JJR": f"more {word}", "JJS": f"most {word}"}.get(tag, word)


def with_agreement(words: Sequence[TaggedWord], changes: list[Change]) -> list[Change]:
    """Add the changes that a caption's other words need, and return all in order."""
    planned = {change.word: change for change in changes}
    for i, word in enumerate(words):
        change = planned.get(word)
        if change and word.text in ("one", "1") and change.replacement not in ("", "one", "1"):
            for other, plural in _plurals(words, i).items():
                if other not in planned and plural != other.text:
                    planned[other] = Change(other, plural, "agrees with the count", agreement=True)
        elif not change and word.text in ("a", "an"):
            article = _article(words, i, planned)
            if article != word.text:
                planned[word] = Change(word, article, "agrees with the next word", agreement=True)
    return sorted(planned.values(), key=lambda change: change.word.start)


def _article(words: Sequence[TaggedWord], i: int, planned: dict[TaggedWord, Change]) -> str:
    """Return what the article at ``i`` becomes. It stays unless the word after it has changed."""
    for j in range(i + 1, len(words)):
        change = planned.get(words[j])
        if words[j].gap.strip("\"'(\u201c,") or (change is None and j == i + 1):
            break
        if following := (change.replacement if change else words[j].text):
            return "" if following == "many" else lexicon.article_for(following)
    return words[i].text


def _plurals(words: Sequence[TaggedWord], i: int) -> dict[TaggedWord, str]:
    """Return the plural of the noun that the "one" at ``i`` counts, and of that noun's verbs."""
    head = counted_noun(words, i) or i
    nouns = [words[head]] if words[head].tag == "NN" and head != i else []
    while i and words[i - 1].text in _BEFORE_SUBJECT:
        i -= 1
    before = [word.text for word in words[max(0, i - 2) : i]]
    verbs = [words[i - 1]] if before in (["there", "is"], ["there", "was"]) else []
    opens = not i or words[i].gap or before[-1] in _OPENERS
    verbs += _singular_verbs(words, head, is_subject=bool(opens))
    return {noun: inflect(noun.text, "noun", "NNS") for noun in nouns} | {
        verb: _PLURAL_VERBS.get(verb.text) or inflect(verb.text, "verb", "VBP") for verb in verbs
    }


def _singular_verbs(
    words: Sequence[TaggedWord], head: int, is_subject: bool
) -> Iterator[TaggedWord]:
    """Yield the verbs that agree with the word at ``head``, up to the end of its clause."""
    awaits_verb = is_subject
    agreed = False  # whether the last verb was one of them
    for j in range(head + 1, len(words)):
        word, previous = words[j], words[j - 1].text
        if word.text in lexicon.CLAUSE_OPENERS or set(word.gap) & set(".;:!?"):
            return
        is_singular = word.text in _PLURAL_VERBS or (word.pos, word.tag) == ("verb", "VBZ")
        if not (is_singular or word.tag in ("VBP", "MD")):
            starts_subject = word.text in lexicon.DETERMINERS or word.pos == "num"
            if starts_subject and previous in lexicon.CONJUNCTIONS:
                return
            continue
        if previous in lexicon.RELATIVES and words[j - 2].text != "of":
            agreed = j == head + 2
        elif previous not in lexicon.CONJUNCTIONS:
            agreed, awaits_verb = awaits_verb, False
        if agreed and is_singular:
            yield word
