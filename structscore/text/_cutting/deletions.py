"""The deletions that take some words out of a sentence, from the smallest to the largest.

The patterns here are written in the letters of `Outline.code`, one for each phrase. For example,
"a man sits on a bench" is "NVPN". Positions count phrases, except in an `Edit` and in ``span``,
where they count characters. A deletion is a list of edits that are made together.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise

from .._english import vocabulary
from .._english import words as lexicon
from .._english.roles import Role
from .._graph import Span
from .draft import Edit
from .outline import Outline

# The words that can end a sentence once the preposition after them is gone.
_COMPLETE = re.compile(
    r"(?:climb|cook|crouch|danc|drink|driv|eat|float|fl[iy]|gather|graz|jump|kneel|laugh|park"
    r"|perform|play|pos|rac|read|relax|rest|rid|runn?|seat|sitt?|skat|skateboard|ski|sleep|smil"
    r"|snowboard|stand|surf|swimm?|talk|travel|wait|walk|work)(?:e?s|e|ed|ing)?|seen|visible|present"
)
# The verbs that mean the same without their object.
_NO_OBJECT = re.compile(r"(?:climb|cook|drink|driv|eat|play|read|rid)(?:e?s|e|ing)?")
_NO_PLACE = lexicon.word_set(
    """about across along around as by down for from into like of off onto out over past through to
    toward towards up with without"""
)
_UNCOUNTED = lexicon.MATERIALS | lexicon.word_set(
    """bread broccoli cheese clothing equipment food fruit furniture grass hair lettuce luggage meat
    milk pasta rice sand snow traffic water"""
)
# The outline of a sentence this long, with this many words between its commas, is often wrong.
# Only a modifier or an item of a list is cut from it, or else the whole sentence.
_RUN_ON_WORDS, _RUN_ON_PART_WORDS = 35, 12
_ENUMERATION = re.compile(r"(?:one|some) .*\b(?:another|the other|others)\b")
# The subject of ", most of them holding kites", which is nothing without what is said of it.
_PARTITIVE = re.compile(r"(?<=,)&?P?(?:[An]O[Nn]|n?n)$")
# A verb that agrees with the nouns after it: "there is", "on the table stands".
_VERB_FIRST = re.compile(r".*[TX]|,?(?:[PO][Nn]|F)+,?V")
_SINGULAR_VERB = re.compile(r"\w+s|can|could|may|might")


def deletions(text: str, sentence: Outline, span: Span) -> Iterator[list[Edit]]:
    """Yield the ways to delete the words at ``span`` that leave a part of their sentence."""
    started = [i for i, each in enumerate(sentence.phrases) if each.words[0].start <= span[0]]
    return _Cutter(text, sentence).of_words(started[-1], span) if started else iter(())


class _Cutter:
    """Climbs from some words to the ever larger constituents that hold them.

    Each ``of_`` method yields the deletions of one kind of constituent, and then calls the method
    for whatever governs it. ``first`` and ``last`` are the bounds of the words' clause.
    """

    def __init__(self, text: str, sentence: Outline) -> None:
        self.text, self.sentence = text, sentence
        self.code, self.phrases = sentence.code, sentence.phrases
        words = text[slice(*sentence.span)].split()
        n_parts = 1 + sum(word.endswith(",") for word in words)
        self.is_run_on = len(words) > max(_RUN_ON_WORDS, _RUN_ON_PART_WORDS * n_parts)

    def of_words(self, i: int, span: Span) -> Iterator[list[Edit]]:
        """Yield every deletion of the words at ``span``, which start in phrase ``i``."""
        self.first, self.last = self.sentence.clause(i)
        if (opening := self.enumeration()) <= i:
            if re.fullmatch("[^!]*[VXT][^!]*[Nn][^!]*", self.code[:opening]):
                yield [self.delete(opening, len(self.code))]
            return
        letter, name = self.code[i], self.phrases[i].item.head.span
        if letter in "NA" and not (name and span[1] > name[0]):
            yield from self.of_modifier(i, span)
        if letter in "NnS":
            yield from self.of_noun(i - (letter == "S"))
        if self.is_run_on:
            return
        if letter in "PFO":
            yield from self.of_preposition(i, self.object_end(i + 1) if letter != "F" else i + 1)
        elif letter in "GV!A":
            verb = i + (letter == "!")
            is_free = self.at(i - 1) in "NX" and self.phrases[i - 1].text != "be"
            is_alone = letter == "G" and span[1] <= self.phrases[i].words[-1].end
            if is_free and is_alone and self.is_place(i + 1):  # "a dog (lying calmly) on a bench"
                yield [Edit(self.sentence.starts[i], self.phrases[i + 1].words[0].start)]
            yield from self.of_verb(verb, self.object_end(verb + 1 + (self.at(verb + 1) == "P")))
        yield from self.of_clause()

    def enumeration(self) -> int:
        """Return where ", one near a door and another further away" starts. It cannot be parted."""
        for joint in re.finditer("[,;]P?(?=[Nn])", self.code):
            rest = self.text[self.sentence.starts[joint.end()] : self.sentence.span[1]]
            if _ENUMERATION.match(rest):
                return joint.start()
        return len(self.code)

    def at(self, i: int) -> str:
        """Return the letter of phrase ``i``, or a full stop outside the clause."""
        return self.code[i] if self.first <= i < self.last else "."

    def is_place(self, i: int) -> bool:
        """Whether phrase ``i`` says where, as "on" does and "with" does not."""
        return self.at(i) == "F" or (self.at(i) == "P" and self.phrases[i].text not in _NO_PLACE)

    def is_complete(self, i: int) -> bool:
        """Whether the clause could end after phrase ``i``."""
        return self.at(i) in "NnF" or bool(_COMPLETE.fullmatch(self.phrases[i].last))

    def agrees(self, start: int, nouns: list[int]) -> bool:
        """Whether the verb stays right if only these nouns are left of the list at ``start``."""
        noun = self.phrases[nouns[0]]
        is_plural = noun.item.plural or (noun.last in lexicon.PAIRED and noun.determiner != "a")
        is_one = len(nouns) == 1 and not is_plural
        if _VERB_FIRST.fullmatch(self.code, self.first, start):
            return not (is_plural if self.phrases[start - 1].text.endswith("s") else is_one)
        verbs = [self.phrases[i].text for i in range(nouns[-1], self.last) if self.at(i) in "VX"]
        needs_singular = is_one and verbs and start == self.sentence.body(start)
        return not needs_singular or bool(_SINGULAR_VERB.fullmatch(verbs[0]))

    def object_end(self, i: int) -> int:
        """Return the end of the noun or list of nouns at ``i``, or ``i`` if there is none."""
        return self.sentence.items(i)[-1][1] if self.at(i) in "Nn" else min(i, self.last)

    def delete(self, start: int, end: int) -> Edit:
        """Delete some phrases with the space before them, or after them where they open a text."""
        left, right = self.sentence.starts[start], self.sentence.starts[end]
        if start == 0 or (self.text[left - 1] != " " and self.code[start] not in ",;"):
            return Edit(left, right)
        return Edit(len(self.text[:left].rstrip(" ")), len(self.text[:right].rstrip(" ")))

    def modifiers_end(self, end: int) -> int:
        """Return where all that may describe the phrase before ``end`` stops."""
        for i in range(end, self.last):
            passed, following = self.code[end:i], self.at(i + 1)
            is_main_verb = self.at(i) in "VXT" and not re.search("R[Nn]?[X!]*$|R.*&$", passed)
            is_parallel = self.at(i) == "&" and following in "GPVX" and following not in passed
            is_aside = self.at(i) == "," and not re.match("&?[Nn]|[RI]", self.code[i + 1 :])
            if is_main_verb or is_parallel or is_aside:
                return i
        return self.last

    def ends(self, end: int) -> list[int]:
        """Return where a deletion may stop: at once, if what follows can describe another thing."""
        is_free = self.at(end) not in "AORNnI" and self.code[end : end + 2] not in (",R", ",I")
        is_actor = self.at(end) == "G" and lexicon.is_animate(self.phrases[end - 1].last)
        stops = ((end, is_free and not is_actor), (self.modifiers_end(end), not self.is_run_on))
        return list(dict.fromkeys(stop for stop, is_allowed in stops if is_allowed))

    def of_modifier(self, i: int, span: Span) -> Iterator[list[Edit]]:
        """Delete an adjective, a count or a quotation from its phrase."""
        phrase = self.phrases[i]
        words, name = phrase.words, phrase.item.head.span
        inside = [k for k, word in enumerate(words) if span[0] <= word.start < span[1]]
        if not inside:
            if name and span[1] <= name[0]:  # The writing in "a no parking sign" is no word here.
                yield [Edit(span[0], next(word.start for word in words if word.start >= span[1]))]
            return
        first, last = inside[0], inside[-1]
        while first and (words[first - 1].role is Role.ADVERB or words[last].text == "dozen"):
            first -= 1
        joined = "".join("&" if w.role in (Role.COMMA, Role.CONJUNCTION) else "w" for w in words)
        if phrase.last in ("one", "ones") or words[first].text in ("one", "1"):
            return
        if after := re.match("&+w", joined[last + 1 :]):
            # "red, white, and blue" loses its last comma with its third item.
            if first and joined[first - 1] == "&" and after.end() == 3:
                yield [Edit(words[first - 1].start, words[last + 1].end)]
            else:
                yield [Edit(words[first].start, words[last + after.end()].start)]
        elif before := re.search("w&+$", joined[:first]):
            yield [Edit(words[before.start()].end, words[last].end)]
        elif name and last + 1 < len(words):
            yield [Edit(words[first].start, words[last + 1].start)]

    def of_noun(self, i: int) -> Iterator[list[Edit]]:
        """Delete a noun from its list, or else with the preposition or verb that governs it."""
        if not (items := self.sentence.items(i)):
            return
        place = next(k for k, (_, end) in enumerate(items) if i < end)
        start, end = items[place]
        if i > start and self.at(i - 1) == "O":
            holder = self.phrases[i - 2]
            is_thing = holder.is_thing and holder.item.stance == "asserted"
            if is_thing and holder.determiner != "the" and vocabulary.is_thing(holder.last):
                yield from ([self.delete(i - 1, stop)] for stop in self.ends(end))
        opener = self.phrases[items[0][0] - 1].text if items[0][0] else ""
        is_pair = bool(re.search("between|both", f"{opener} {self.phrases[items[0][0]].text}"))
        # In "including a salad with carrots, meats and desserts", the list starts with the salad.
        is_nested = place == 0 and self.code[:start].endswith("INP")
        if len(items) > 1 + is_pair and not is_nested:
            yield from self.of_item(items, place)
        if self.is_run_on:
            return
        start = items[0][0]
        # "(a cup on the left and) a fork on the right"
        parallel = re.match("[PFG][^&,VX]*(?:,&(?=N)|&(?=N[PFG]))", self.code[end : self.last])
        stop = end + parallel.end() if parallel and len(items) == 1 else start
        if stop > start and self.at(start - 1) in "TXVGPI" and self.agrees(start, [stop]):
            yield [self.delete(start, stop)]
        is_misread = re.search(",[AGV],?&$", self.code[:start])  # "cups, forks (a verb) and knives"
        for stop in sorted({end, items[-1][1]}) if place == 0 and not is_pair else [items[-1][1]]:
            if self.at(start - 1) in "PIO":
                yield from self.of_preposition(start - 1, stop)
            elif self.at(start - 1) in "GV":
                yield from self.of_verb(start - 1, stop)
                if stop == items[-1][1] and _NO_OBJECT.fullmatch(self.phrases[start - 1].text):
                    yield from self.of_adjunct(start, self.ends(stop)[0])
            elif self.at(start - 1) == "B" and start < self.sentence.body(start):
                yield from self.of_adjunct(start - 1, stop)  # "Besides the sofa, ..."
            elif (
                self.at(start - 1) in ",&" and start > self.sentence.body(start) and not is_misread
            ):
                yield from self.of_adjunct(start, self.modifiers_end(stop))

    def of_item(self, items: list[Span], place: int) -> Iterator[list[Edit]]:
        """Delete one item of a list, if the verb agrees with those that are left."""
        (start, end), left = items[place], items[:place] + items[place + 1 :]
        if not self.agrees(items[0][0], [first for first, _ in left]):
            return
        joints = [self.code[a[1] : b[0]] for a, b in pairwise(items)]
        # Two items that are left need no comma before their "and".
        comma = items[-2][1]
        oxford = [self.delete(comma, comma + 1)] if len(left) == 2 and joints[-1] == ",&" else []
        if place == 0:
            yield [self.without_first_item(start, left[0][0]), *oxford]
            return
        before = items[place - 1][1]
        for stop in self.ends(end):
            edits = [self.delete(before, stop)]
            if place < len(left):
                edits += oxford if stop == end else []
            elif place > 1 and joints[-2] == "," and "&" in joints[-1]:
                at = self.sentence.starts[items[place - 2][1]]
                kept = joints[-1] == ",&" and len(left) > 2
                if self.text[at] == ",":
                    edits.append(Edit(at + kept, at + 1, f" {self.phrases[start - 1].text}"))
            yield edits

    def without_first_item(self, start: int, second: int) -> Edit:
        """Delete a list's first item. In "a cup and fork", the article stays for the second."""
        this, following = self.phrases[start], self.phrases[second]
        is_bare = not (following.determiner or following.item.count)
        is_counted = not following.item.plural and following.last not in _UNCOUNTED | lexicon.PAIRED
        if this.determiner and is_bare and (is_counted or this.determiner not in ("a", "an")):
            return Edit(this.words[1].start, following.words[0].start)
        return self.delete(start, second)

    def of_preposition(self, start: int, end: int) -> Iterator[list[Edit]]:
        """Delete a prepositional phrase, or else the verb that needs it."""
        before = self.at(start - 1)
        is_placed = before == "X" or self.phrases[start - 1].last in lexicon.PLACING
        if self.at(end) == "&" and self.at(end + 1) in "PF":
            yield [self.delete(start, end + 1)]
        if before in ".,&B" or (self.is_complete(start - 1) and self.at(start) != "O"):
            # What follows "with a dog" is about the dog, or the parser cannot tell.
            has_object = self.at(end) == "P" and self.at(end + 1) in "Nn"
            is_vague = self.at(end) == "F" or (has_object and not self.phrases[end + 1].is_thing)
            is_absolute = before == "," or (self.phrases[start].text == "with" and is_vague)
            for stop in self.ends(end)[-1 if is_absolute else 0 :]:
                yield from self.of_adjunct(start, stop)
        elif is_placed and self.is_place(start) and self.is_place(end):
            yield from self.of_adjunct(start, end)
        if before in "GVA":
            yield from self.of_verb(start - 1, end)
        elif before in "X!":
            yield from self.of_verb(start, end)

    def of_verb(self, start: int, end: int) -> Iterator[list[Edit]]:
        """Delete a verb or a predicate with what it governs."""
        opening = start
        while self.at(opening - 1) in "X!":
            opening -= 1
        before, stop = self.at(opening - 1), self.modifiers_end(end)
        is_finite = self.at(opening) in "VX"
        if before == "," and self.code[stop : stop + 2] == "&G":
            stop = self.modifiers_end(stop + 1)  # ", enjoying a meal or waiting" goes whole.
        elif self.at(stop) == "&" and before not in "&,":
            if self.at(stop + 1) == self.at(start) == "G":
                yield from self.of_adjunct(start, stop + 1)
            elif is_finite and self.at(stop + 1) in "VX":
                yield [self.delete(opening, stop + 1)]
        # "a man is (riding a horse) on a beach", but not "a man is (holding a cake) on a plate"
        is_activity = self.at(start) == "G" and self.is_complete(start)
        if is_activity and self.at(start - 1) in "NX" and self.is_place(end):
            yield from self.of_adjunct(start, end)
        if self.code[:opening].endswith(("nOR", ",PN", ",Pn")) and before != ".":
            # ", one of which is red" and ", with a man waving" go whole.
            yield from self.of_adjunct(opening - 2 - (before == "R"), stop)
        elif before in "R&" or (
            not is_finite and (before in ".,B" or self.is_complete(opening - 1))
        ):
            yield from self.of_adjunct(opening, stop)
        elif before in "PI":
            yield from self.of_preposition(opening - 1, stop)
        elif before in "GV":
            yield from self.of_verb(opening - 1, stop)

    def of_adjunct(self, start: int, end: int) -> Iterator[list[Edit]]:
        """Delete phrases that the clause can do without, with the connectives that lead to them."""
        if self.at(end) not in "AFGP" and (subject := _PARTITIVE.search(self.code, 0, start)):
            start = subject.start()
        while self.at(start - 1) in ",&RB" and start != self.sentence.body(start):
            start -= 1
        denials = (
            each.role is Role.NEGATION or each.item.negated
            for each in self.phrases[self.first : start]
        )
        if any(denials) or self.at(start - 1) == "P":
            return  # "no dog on the sofa" does not say "no dog", and a preposition needs a noun.
        is_opening = self.at(start - 1) in ".,"
        if self.at(end) == "," and (
            is_opening or self.at(start) + self.at(end + 1) in (",V", ",X")
        ):
            yield [self.delete(start, end + 1)]
        elif not is_opening:
            yield [self.delete(start, end)]

    def of_clause(self) -> Iterator[list[Edit]]:
        """Delete the clause or the tag, if another can stand without it."""
        clauses = self.sentence.clauses
        before = [end for _, end in clauses if end <= self.first][-1:]
        after = [start for start, _ in clauses if start >= self.last][:1]
        joint = [each.text for each in self.phrases[self.last : min([*after, self.last + 2])]]
        is_weighted = self.text.startswith("::", self.sentence.starts[self.last])
        if before and not (is_weighted and after) and self.code[0] != "B":
            yield [self.delete(before[0], self.last)]
        elif after and set(joint) <= {",", ";", ":", "and", "but", "while", "whereas"}:
            yield [self.delete(self.first, after[0])]
