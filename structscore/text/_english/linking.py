"""Link the phrases of an English caption into a scene graph, from left to right."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from .._graph import Link, Piece, SceneGraph, SceneObject, join
from . import words as lexicon
from .phrases import Phrase, piece_of
from .roles import Role

# How many listed subjects share one predicate, so that links grow in step with the caption.
_MAX_SHARED = 8


@dataclass
class _Predicate:
    """A verb, a preposition or both, with its subjects and the objects found so far."""

    subjects: list[int]
    verb: tuple[Piece, ...] = ()
    preposition: tuple[Piece, ...] = ()
    negated: bool = False
    objects: list[tuple[int, Piece | None]] = field(default_factory=list)

    @property
    def is_position(self) -> bool:
        """Whether it ends like "on the left", which takes no object."""
        return bool(self.preposition) and self.preposition[-1].text.endswith(lexicon.POSITIONS)

    def links(self) -> Iterator[Link]:
        mutual = lexicon.is_mutual(join(self.verb), join(self.preposition))
        for subject in self.subjects[-_MAX_SHARED:]:
            for target, joiner in self.objects:
                if target != subject:
                    yield Link(
                        subject, self.verb, self.preposition, target, self.negated, joiner, mutual
                    )
            if self.objects:
                continue
            # "sitting down" and "on the left" say something with no object; "next to" does not.
            kept = tuple(
                piece
                for piece in self.preposition
                if self.is_position or (self.verb and piece.text in lexicon.PARTICLES)
            )
            if kept or (self.verb and self.verb[-1].text not in lexicon.POSSESSION):
                yield Link(subject, self.verb, kept, None, self.negated)


def _ends_in_no(predicate: _Predicate) -> bool:
    return bool(predicate.preposition) and predicate.preposition[-1].text == "no"


def link(phrases: list[Phrase]) -> SceneGraph:
    """Return the scene graph of a caption's phrases."""
    return _Linker(phrases).run()


class _Linker:
    def __init__(self, phrases: list[Phrase]) -> None:
        self.phrases = phrases
        self.objects: list[SceneObject] = []
        self.predicates: list[_Predicate] = []
        self.owners: dict[int, list[int]] = {}
        """For a token's position, the objects that a preposition attached to it is about."""
        self.start_clause()

    def start_clause(self) -> None:
        self.subjects: list[int] = []
        self.latest: list[int] = []
        """The most recent noun, with those listed before it."""
        self.actors: list[int] = []
        """The subjects of the most recent verb."""
        self.open: _Predicate | None = None
        self.filled: _Predicate | None = None
        """The predicate that ``latest`` completed."""
        self.has_verb = False
        self.clause_start = len(self.predicates)

    def at(self, i: int) -> Phrase:
        return self.phrases[i] if 0 <= i < len(self.phrases) else Phrase()

    def run(self) -> SceneGraph:
        handlers = {
            Role.ADJECTIVE: self.adjective,
            Role.AUXILIARY: self.auxiliary,
            Role.BREAK: self.clause_break,
            Role.NOUN: self.noun,
            Role.PREPOSITION: self.preposition,
            Role.PRONOUN: self.pronoun,
            Role.VERB: self.verb,
        }
        for i, phrase in enumerate(self.phrases):
            if phrase.role in handlers:
                handlers[phrase.role](i)
            elif phrase.role in (Role.COMMA, Role.CONJUNCTION):
                self.open = None
        links = [link for predicate in self.predicates for link in predicate.links()]
        return SceneGraph(tuple(self.objects), tuple(links))

    def clause_break(self, i: int) -> None:
        if self.at(i + 1).role in (Role.VERB, Role.PREPOSITION):
            self.open = None  # "while running" keeps its subject.
        else:
            self.start_clause()

    def noun(self, i: int) -> None:
        phrase, first = self.at(i), i
        index = self.add_object(phrase)
        while self.at(first - 1).role is Role.POSSESSIVE and self.at(first - 2).role is Role.NOUN:
            first -= 2
        if first < i:
            ending = (self.at(i - 1).piece,)
            self.predicates.append(_Predicate([index - 1], ending, objects=[(index, None)]))
        if self.at(i + 1).role is Role.POSSESSIVE and self.at(i + 2).role is Role.NOUN:
            return  # In "the dog's collar", the collar takes the place in the sentence.
        before = self.at(first - 1)
        listed = before.role in (Role.CONJUNCTION, Role.COMMA) and bool(self.latest)
        if self.open and not self.open.is_position:
            if phrase.item.negated:
                self.open.preposition += (piece_of(phrase.words[:1]),)
                self.open.negated = True
            self.filled, self.open, self.latest = self.open, None, [index]
            self.complete(index, None)
        elif listed and not self.starts_clause(i):
            self.latest = [*self.latest, index]
            if not self.filled:
                self.subjects = self.latest
            elif _ends_in_no(self.filled) and not phrase.item.negated and before.text == "and":
                # The "no" of "with no hat and a scarf" does not reach the scarf.
                preposition = self.filled.preposition[:-1]
                self.filled = _Predicate(self.filled.subjects, self.filled.verb, preposition)
                self.predicates.append(self.filled)
                self.complete(index, None)
            else:
                self.complete(index, before.piece if before.role is Role.CONJUNCTION else None)
        else:
            # A preposition may come before its subject: "on the left is a cube".
            fronted = [each for each in self.predicates[self.clause_start :] if not each.subjects]
            self.start_clause()
            self.subjects = self.latest = [index]
            for each in fronted:
                each.subjects = [] if each.verb else [index]

    def add_object(self, phrase: Phrase) -> int:
        item, index = phrase.item, len(self.objects)
        if item.name in ("one", "ones") and self.subjects:
            item = replace(item, head=self.objects[self.subjects[-1]].head)
        self.objects.append(item)
        if not (item.negated or (self.open and self.open.negated)):
            self.owners.update({word.index: [index] for word in phrase.words})
        return index

    def complete(self, index: int, joiner: Piece | None) -> None:
        """Make object ``index`` an object of the predicate being filled."""
        if self.filled is None:
            return
        self.filled.objects.append((index, joiner))
        words = " ".join(piece.text for piece in self.filled.verb + self.filled.preposition)
        had = not lexicon.POSSESSION.isdisjoint(words.split())
        if self.filled.negated and (had or not self.filled.verb):
            self.objects[index] = replace(self.objects[index], negated=True)

    def starts_clause(self, i: int) -> bool:
        """Whether the noun after "and" is a new subject, and no further item of a list."""
        phrase, after = self.at(i), self.at(i + 1)
        if self.filled is None:
            said = self.predicates[self.clause_start :]
            return self.has_verb or any(each.subjects == self.subjects for each in said)
        if self.filled is not self.predicates[-1] and not self.predicates[-1].objects:
            return True
        if not self.subjects and self.at(i - 1).role is Role.COMMA:
            return True
        if phrase.item.negated and not self.filled.negated:
            return True
        finite = after.role is Role.VERB and not after.words[0].is_participle
        if self.has_verb and (finite or after.role is Role.AUXILIARY):
            return True
        if self.is_animate(len(self.objects) - 1) and not self.is_animate(self.latest[-1]):
            return any(map(self.is_animate, self.subjects))
        if any(self.objects[subject].name == phrase.item.name for subject in self.subjects):
            return True
        # "a cup on a table and a book on a chair"
        parallel = after.role in (Role.PREPOSITION, Role.VERB) and after.text != "of"
        return parallel and after.text == (self.filled.verb + self.filled.preposition)[0].text

    def is_animate(self, index: int) -> bool:
        return self.objects[index].name.rpartition(" ")[2] in lexicon.ANIMATE

    def pronoun(self, i: int) -> None:
        if self.open and self.at(i).text in ("it", "them", "him", "her"):
            others = [index for index in self.subjects if index not in self.open.subjects]
            self.open.objects += [(index, None) for index in others]
        elif self.open and self.at(i).text == "each other" and len(self.open.subjects) == 2:
            first, second = self.open.subjects
            self.open.subjects, self.open.objects = [first], [(second, None)]
        self.open = None

    def auxiliary(self, i: int) -> None:
        if self.at(i - 1).role not in (Role.AUXILIARY, Role.NEGATION):
            relative = self.at(i - 1).role is Role.RELATIVE or self.at(i).text == "being"
            self.actors = self.latest[-1:] if relative else self.subjects
        self.open, self.filled, self.has_verb = None, None, True

    def adjective(self, i: int) -> None:
        """Give "is black" or "painted red" to the objects that it is said of."""
        phrase, before = self.at(i), self.at(i - 1)
        if before.role is Role.NEGATION:
            for index in self.actors[-_MAX_SHARED:]:
                item = self.objects[index]
                self.objects[index] = replace(item, denied=item.denied + phrase.item.modifiers)
            return
        if before.role is Role.AUXILIARY:
            described = self.actors
        elif before.role is Role.NOUN:
            described = self.latest[-1:]
        elif before.role is Role.VERB and phrase.words[-1].text in lexicon.COLOURS:
            described = self.actors
        else:
            return
        self.describe(described, phrase.item)

    def describe(self, indices: list[int], words: SceneObject) -> None:
        for index in indices[-_MAX_SHARED:]:
            item = self.objects[index]
            modifiers, joiners = item.modifiers + words.modifiers, item.joiners + words.joiners
            # "lid up" and "hair pulled back" cannot be turned round.
            name_last = item.name_last and modifiers[-1].text.split()[-1] not in lexicon.STATES
            self.objects[index] = replace(
                item, modifiers=modifiers, joiners=joiners, name_last=name_last
            )

    def verb(self, i: int) -> None:
        phrase, before = self.at(i), self.at(i - 1)
        negated = before.role is Role.NEGATION
        if self.open and self.open.verb and not self.open.objects and not negated:
            # "trying to catch", "stands holding"
            chain = self.open.verb + self.open.preposition
            self.open.verb, self.open.preposition = (*chain, phrase.piece), ()
        elif phrase.text.endswith("ed") and not negated and self.at(i + 1).role is Role.BREAK:
            # "the paint is chipped", "with her arms crossed"
            state = SceneObject(Piece(""), (phrase.piece,))
            self.describe(self.subjects_of_verb(i, phrase), state)
        else:
            self.actors = self.subjects_of_verb(i - negated, phrase)
            infinitive = (before.piece,) if before.text == "to" else ()
            verb = (*self.negation(i), *infinitive, phrase.piece)
            self.open = _Predicate(self.actors, verb, negated=negated)
            self.predicates.append(self.open)
        self.owners[phrase.words[0].index] = self.actors
        self.has_verb = self.has_verb or not phrase.words[0].is_participle

    def negation(self, i: int) -> tuple[Piece, ...]:
        """Return the "not" or "isn't" before phrase ``i``."""
        before = self.at(i - 1)
        if before.role is not Role.NEGATION:
            return ()
        if before.text.startswith("n") and before.text not in ("not", "never") and i > 1:
            return (piece_of(self.at(i - 2).words[-1:] + before.words),)
        return (before.piece,)

    def subjects_of_verb(self, i: int, verb: Phrase) -> list[int]:
        before, word = self.at(i - 1), verb.words[0]
        if before.role is Role.RELATIVE:
            return self.latest[-1:]
        if before.role is not Role.NOUN:
            return self.actors or self.subjects
        if self.filled and word.is_participle:
            if not word.text.endswith("ing") or self.is_animate(self.latest[-1]):
                worn = word.text == "dressed" and not self.is_animate(self.latest[-1])
                return self.subjects if worn else self.latest[-1:]
            if self.at(i + 2).text in ("it", "them"):
                return self.latest
        return self.actors if self.actors and word.is_participle else self.subjects

    def preposition(self, i: int) -> None:
        phrase, before = self.at(i), self.at(i - 1)
        negated = phrase.text == "without" or before.role is Role.NEGATION
        if self.open and before.role is Role.VERB:
            self.open.preposition += (phrase.piece,)
            self.open.negated |= negated
            return
        if before.role is not Role.NOUN:
            subjects = self.actors or self.subjects
        elif phrase.text == "of":
            subjects = self.latest[-1:]
        elif self.filled is None:
            subjects = self.latest if len(self.latest) < 2 else self.subjects_of_list(i)
        elif self.at(i + 1).text in ("it", "them"):
            subjects = self.latest
        else:
            subjects = self.owners.get(phrase.words[0].head) or self.actors or self.subjects
        self.open = _Predicate(subjects, (), (*self.negation(i), phrase.piece), negated)
        self.predicates.append(self.open)

    def subjects_of_list(self, i: int) -> list[int]:
        """Tell "a cat and a dog on a sofa" from "a man and a woman with a hat"."""
        worn = self.at(i).text == "in" and self.is_animate(self.latest[-1])
        own = self.at(i).text in ("with", "without") or (worn and self.at(i + 1).item.modifiers)
        return self.latest[-1:] if own else self.latest
