"""Rules for English captions.

Small statistical parsers often misread captions, which are seldom full sentences, so spaCy only
supplies tags and a hint of where each preposition attaches. ``reading`` runs these steps:

1. ``syntax`` cuts the caption into sentences, and blanks out measures, codes and
   ``quotations``. ``language`` keeps the sentences that are English descriptions.
2. ``tagging`` and ``corrections`` give each word a role.
3. ``lists`` separates tags and keywords, and ``phrases`` groups the words.
4. ``framing`` and ``titles`` set aside what claims nothing about the picture.
5. ``linking`` relates the phrases of a sentence, and ``stance`` marks guesses, mentions,
   alternatives and what a denial extends to.
6. ``merging`` makes one graph of all the sentences.

``words`` holds the closed word classes, and ``vocabulary`` those that come from WordNet. The rules
of steps 2 and 3 are mostly tables of ``patterns`` over those classes.
"""
