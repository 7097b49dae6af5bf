"""Link the phrases of an English sentence, from left to right."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from .._graph import Link, Piece, SceneObject, join
from . import words as lexicon
from .phrases import Phrase, phrase_at, piece_of
from .roles import Role

# How many listed subjects share one predicate, so that links grow in step with the caption.
_MAX_SHARED = 8
_OBJECT_PRONOUNS = ("her", "him", "it", "them")
_SHOWN = ("pictured", "seen", "shown")


class LinkedSentence(NamedTuple):
    """The nouns and pronouns of one sentence, and links whose ends are positions among them."""

    mentions: list[Phrase]
    links: list[Link]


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
        return bool(lexicon.POSITION.search(join(self.preposition)))

    def links(self) -> Iterator[Link]:
        """Yield a link from each subject to each object, or to none if there is none."""
        verb, mutual = self.verb, lexicon.is_mutual(join(self.verb), join(self.preposition))
        # "sitting down" and "on the left" say something with no object; "next to" does not.
        particles = (p for p in self.preposition if verb and p.text in lexicon.PARTICLES)
        kept = self.preposition if self.is_position else tuple(particles)
        is_whole = kept or (verb and verb[-1].text not in lexicon.POSSESSION)
        for subject in self.subjects[-_MAX_SHARED:]:
            for target, joiner in (each for each in self.objects if each[0] != subject):
                yield Link(subject, verb, self.preposition, target, self.negated, joiner, mutual)
            if is_whole and not self.objects:
                yield Link(subject, verb, kept, None, self.negated)


class Linker:
    """Finds what the phrases of one sentence say of each other."""

    def __init__(self, phrases: list[Phrase]) -> None:
        self.phrases = phrases
        self.mentions: list[Phrase] = []
        self.predicates: list[_Predicate] = []
        self.attachments: dict[int, list[int]] = {}
        """For a token's position, the objects that a preposition attached to it is about."""
        self.start_clause()

    def start_clause(self) -> None:
        """Forget the subjects and the open predicates of the clause before."""
        self.subjects: list[int] = []
        self.latest: list[int] = []
        """The most recent noun, with those listed before it."""
        self.actors: list[int] = []
        """The subjects of the most recent verb."""
        self.pending: _Predicate | None = None
        """The predicate that waits for its object."""
        self.completed: _Predicate | None = None
        """The predicate whose object is ``latest``."""
        self.has_verb = False
        self.clause_start = len(self.predicates)

    def at(self, i: int) -> Phrase:
        return phrase_at(self.phrases, i)

    def run(self) -> LinkedSentence:
        """Pass each phrase to the method for its role, and return what they found."""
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
                self.pending = None
        links = [link for predicate in self.predicates for link in predicate.links()]
        return LinkedSentence(self.mentions, links)

    def clause_break(self, i: int) -> None:
        """Start a new clause, unless what follows has no subject of its own."""
        after = self.at(i + 1)
        tags = self.at(i).text in (",", ";") and after.role is Role.PREPOSITION
        is_tag = tags and self.at(i + 3).role is Role.BREAK and not self.at(i + 2).determiner
        if after.role in (Role.VERB, Role.PREPOSITION, Role.NEGATION) and not is_tag:
            self.pending = None  # "while running" keeps its subject.
        else:
            self.start_clause()

    def noun(self, i: int) -> None:
        """Make a noun the object of the pending predicate, an item of a list, or a new subject."""
        phrase, first = self.at(i), i
        phrase.is_tag = self.at(i - 1).role is self.at(i + 1).role is Role.BREAK
        if self.is_denied(i):
            phrase.update(negated=True)
        index = self.add_mention(phrase)
        while self.at(first - 1).role is Role.POSSESSIVE and self.at(first - 2).role is Role.NOUN:
            first -= 2
        if first < i:
            ending = (self.at(i - 1).piece,)
            self.predicates.append(_Predicate([index - 1], ending, objects=[(index, None)]))
        if self.at(i + 1).role is Role.POSSESSIVE and self.at(i + 2).role is Role.NOUN:
            return  # In "the dog's collar", the collar takes the place in the sentence.
        before = self.at(first - 1)
        listed = before.role in (Role.CONJUNCTION, Role.COMMA) and bool(self.latest)
        if self.pending and not self.pending.is_position:
            if phrase.determiner == "no":
                self.pending.preposition += (piece_of(phrase.words[:1]),)
                self.pending.negated = True
            self.pending.objects.append((index, None))
            self.completed, self.pending, self.latest = self.pending, None, [index]
        elif listed and not self.starts_clause(i):
            self.latest = [*self.latest, index]
            if self.completed:
                self.completed = self.continued(self.completed, index, before)
            else:
                self.subjects.append(index)  # A fronted preposition holds the same list.
        else:
            self.new_subject(index)

    def continued(self, predicate: _Predicate, index: int, joiner: Phrase) -> _Predicate:
        """Return the predicate with one more object, or a twin if the two differ in denial."""
        phrase, preposition = self.mentions[index], predicate.preposition
        if join(preposition[-1:]) == "no" and not phrase.item.negated and joiner.text == "and":
            preposition = preposition[:-1]  # "with no hat and a scarf"
        elif phrase.item.negated and not predicate.negated:
            preposition += (piece_of(phrase.words[:1]),)  # "with paddles and no passengers"
        else:
            conjunction = joiner.piece if joiner.role is Role.CONJUNCTION else None
            predicate.objects.append((index, conjunction))
            return predicate
        twin = _Predicate(predicate.subjects, predicate.verb, preposition, phrase.item.negated)
        twin.objects.append((index, None))
        self.predicates.append(twin)
        return twin

    def new_subject(self, index: int) -> None:
        """Start a clause with this subject, which any fronted prepositions are then about."""
        fronted = self.fronted()
        self.start_clause()
        self.subjects, self.latest = [index], [index]
        for each in fronted:
            each.subjects = self.subjects

    def fronted(self) -> list[_Predicate]:
        """Return the prepositions that wait for their subject: "on the left is a cube"."""
        said = self.predicates[self.clause_start :]
        return [each for each in said if not each.subjects and not each.verb]

    def is_denied(self, i: int) -> bool:
        """Whether a noun follows "is not", or continues a list such as "no cars or buses"."""
        before, other = self.at(i - 1), self.at(i - 2)
        if before.role is Role.NEGATION or before.text == "nor":
            return True
        if before.role is Role.PREPOSITION and before.text in lexicon.EXCLUSIONS:
            return not self.mentions  # "anything but dogs"
        continues = before.text == "or" or (before.role is Role.COMMA and not self.at(i).determiner)
        return continues and (self.at(i - 3) if other.text == "," else other).item.negated

    def add_mention(self, phrase: Phrase) -> int:
        """Record a noun or a pronoun, and return its position. "A blue one" takes a name."""
        index = len(self.mentions)
        if phrase.item.name in ("one", "ones") and self.mentions:
            named = self.mentions[(self.subjects or [-1])[-1]]
            phrase.update(head=named.item.head)
            phrase.is_visible = named.is_visible
        self.mentions.append(phrase)
        is_absent = phrase.item.negated or (self.pending and self.pending.negated)
        if phrase.is_visible and not is_absent:
            self.attachments.update({word.index: [index] for word in phrase.words})
        return index

    def starts_clause(self, i: int) -> bool:
        """Whether the noun after "and" is a new subject, and no further item of a list."""
        phrase, after = self.at(i), self.at(i + 1)
        follows_comma = self.at(i - 2).role is Role.COMMA and len(self.latest) == 1
        if follows_comma and after.role is Role.PREPOSITION and after.text != "of":
            return True  # "people on a path, and a light at the corner"
        if self.completed is None:
            said = self.predicates[self.clause_start :]
            return self.has_verb or any(each.subjects == self.subjects for each in said)
        is_opened = bool(phrase.determiner or phrase.item.count)
        is_fronted = not self.subjects and self.at(i - 1).role is Role.COMMA
        if is_fronted and (is_opened or after.role in (Role.VERB, Role.AUXILIARY)):
            return after.text not in (",", "or")  # "without a helmet, a man rides"
        # A denial ends in "without a shirt and a girl" and "without a hat smiling and a dog".
        is_new = is_opened and self.is_animate(-1) and not self.is_animate(self.latest[-1])
        if self.completed.negated and (is_new or self.completed is not self.predicates[-1]):
            return True
        finite = after.role is Role.VERB and not after.words[0].is_participle
        acts = (self.has_verb or follows_comma) and (finite or after.role is Role.AUXILIARY)
        if acts or any(self.mentions[subject].last == phrase.last for subject in self.subjects):
            return True
        # "a cup on a table and a book on a chair"
        parallel = after.role in (Role.PREPOSITION, Role.VERB) and after.text != "of"
        return parallel and after.text == (self.completed.verb + self.completed.preposition)[0].text

    def is_animate(self, index: int) -> bool:
        return lexicon.is_animate(self.mentions[index].item.name)

    def pronoun(self, i: int) -> None:
        """Make a pronoun a new subject, or the object of the pending predicate."""
        phrase = self.at(i)
        if not self.pending and phrase.text in ("he", "it", "she", "they"):
            self.new_subject(self.add_mention(phrase))
        elif self.pending and phrase.text in _OBJECT_PRONOUNS:
            others = [index for index in self.subjects if index not in self.pending.subjects]
            if not others or (phrase.text == "it" and lexicon.places_in(self.at(i - 1).text)):
                others = [self.add_mention(phrase)]
                self.completed, self.latest = self.pending, others
            self.pending.objects += [(index, None) for index in others]
        elif self.pending and self.at(i).text == "each other" and len(self.pending.subjects) == 2:
            first, second = self.pending.subjects
            self.pending.subjects, self.pending.objects = [first], [(second, None)]
        self.pending = None

    def auxiliary(self, i: int) -> None:
        """Note whom "is" or "does" speaks of."""
        if self.at(i - 1).role not in (Role.AUXILIARY, Role.NEGATION):
            relative = self.at(i - 1).role is Role.RELATIVE or self.at(i).text == "being"
            self.actors = self.latest[-1:] if relative else self.subjects
        self.pending, self.completed, self.has_verb = None, None, True

    def adjective(self, i: int) -> None:
        """Give "is black" or "painted red" to the objects that it is said of."""
        phrase, before, is_colour = self.at(i), self.at(i - 1), self.at(i).last in lexicon.COLOURS
        if before.role is Role.NEGATION or phrase.last in ("absent", "missing"):
            self.deny(self.actors or self.latest[-1:], phrase)
        elif not phrase.item.name_last:
            # "a girl in white". The wearer is the nearest who can wear anything.
            near = self.actors if before.role is not Role.NOUN else self.latest[-1:]
            wearers = [index for index in (*self.subjects, *near) if self.is_animate(index)]
            # Anything else is of that colour: "a name written in blue".
            colours = (piece_of([word]) for word in phrase.words if word.text in lexicon.COLOURS)
            painted = SceneObject(Piece(""), tuple(colours))
            self.describe(wearers[-1:] or near, phrase.item if wearers else painted)
            self.pending = None
        elif before.role is Role.AUXILIARY or (before.role is Role.VERB and is_colour):
            self.describe(self.actors, phrase.item)
        elif before.role is Role.NOUN:
            self.describe(self.latest[-1:], phrase.item)
        elif before.role is self.at(i + 1).role is Role.BREAK and lexicon.class_of(phrase.last):
            # A colour that is a tag of its own belongs to the one thing that has been named.
            things = [index for index, mention in enumerate(self.mentions) if mention.is_visible]
            self.describe(things if len(things) == 1 else [], phrase.item)

    def deny(self, indices: list[int], phrase: Phrase) -> None:
        """Record "is not red", or "is not visible", which denies the thing itself."""
        for mention in (self.mentions[index] for index in indices[-_MAX_SHARED:]):
            if phrase.last in ("absent", "missing", "present", "visible", *_SHOWN):
                mention.update(negated=True)
            else:
                mention.update(denied=mention.item.denied + phrase.item.modifiers)

    def describe(self, indices: list[int], words: SceneObject) -> None:
        """Add the attributes of ``words`` to these mentions."""
        # "lid up", "hair pulled back" and "girl in white" cannot be turned round.
        endings = {piece.text.split()[-1] for piece in words.modifiers[-1:]}
        turns = words.name_last and endings.isdisjoint(lexicon.STATES | lexicon.PREDICATES)
        for mention in (self.mentions[index] for index in indices[-_MAX_SHARED:]):
            mention.update(
                modifiers=mention.item.modifiers + words.modifiers,
                joiners=mention.item.joiners + words.joiners,
                denied=mention.item.denied + words.denied,
                name_last=mention.item.name_last and turns,
            )

    def verb(self, i: int) -> None:
        """Open a predicate, unless the verb continues one or only describes its subject."""
        phrase, before = self.at(i), self.at(i - 1)
        negated, is_last = before.role is Role.NEGATION, self.at(i + 1).role is Role.BREAK
        if not self.subjects and self.fronted() and not phrase.words[0].is_participle:
            self.auxiliary(i)  # "next to the sofa stands a chair"
        elif negated and phrase.text in _SHOWN:
            self.deny(self.actors, phrase)
        elif self.pending and self.pending.verb and not self.pending.objects and not negated:
            # "trying to catch", "stands holding"
            chain = self.pending.verb + self.pending.preposition
            self.pending.verb, self.pending.preposition = (*chain, phrase.piece), ()
        elif phrase.text.endswith("ed") and is_last and not negated and before.text != "be":
            # "the paint is chipped" and "with her arms crossed", but not "a bag can be spotted"
            state = SceneObject(Piece(""), (phrase.piece,))
            self.describe(self.subjects_of_verb(i, phrase), state)
        else:
            self.actors = self.subjects_of_verb(i - negated, phrase)
            infinitive = (before.piece,) if before.text == "to" else ()
            verb = (*self.negation(i), *infinitive, phrase.piece)
            self.pending = _Predicate(self.actors, verb, negated=negated)
            self.predicates.append(self.pending)
        self.attachments[phrase.words[0].index] = self.actors
        self.has_verb = self.has_verb or not phrase.words[0].is_participle

    def negation(self, i: int) -> tuple[Piece, ...]:
        """Return the "not" or "isn't" before phrase ``i``."""
        before = self.at(i - 1)
        if before.role is not Role.NEGATION:
            return ()
        if before.text in ("n't", "n\u2019t") and i > 1:
            return (piece_of(self.at(i - 2).words[-1:] + before.words),)
        return (before.piece,)

    def subjects_of_verb(self, i: int, verb: Phrase) -> list[int]:
        before, word = self.at(i - 1), verb.words[0]
        if before.role is Role.RELATIVE:
            return self.latest[-1:]
        if before.role is not Role.NOUN:
            return self.actors or self.subjects
        is_alive = any(map(self.is_animate, self.latest[-1:]))
        if self.completed and word.is_participle and (is_alive or not word.text.endswith("ing")):
            return self.subjects if word.text == "dressed" and not is_alive else self.latest[-1:]
        return self.actors if self.actors and word.is_participle else self.subjects

    def preposition(self, i: int) -> None:
        """Add a preposition to the verb before it, or open a predicate with it."""
        phrase, before = self.at(i), self.at(i - 1)
        negated = phrase.text in lexicon.EXCLUSIONS or before.role is Role.NEGATION
        if self.pending and before.role is Role.VERB:
            self.pending.preposition += (phrase.piece,)
            self.pending.negated |= negated
        else:
            preposition = (*self.negation(i), phrase.piece)
            self.pending = _Predicate(self.subjects_of_preposition(i), (), preposition, negated)
            self.predicates.append(self.pending)

    def subjects_of_preposition(self, i: int) -> list[int]:
        phrase, after = self.at(i), self.at(i + 1)
        if self.at(i - 1).role is not Role.NOUN:
            return self.actors or self.subjects
        if phrase.text == "of":
            return self.latest[-1:]
        if self.completed and after.text in ("it", "them"):
            return self.latest
        if self.completed:
            return self.attachments.get(phrase.words[0].head) or self.actors or self.subjects
        # "a cat and a dog on a sofa", but "a cat and a man with a hat" and "a spoon next to it"
        last = self.latest[-1:]
        is_worn = phrase.text == "in" and after.item.modifiers and any(map(self.is_animate, last))
        is_own = phrase.text in ("with", "without") or after.text in _OBJECT_PRONOUNS
        return last if is_own or is_worn else self.latest
