"""Delete the unsupported parts of a caption, and keep its grammar whole.

``outline`` cuts each sentence into phrases, ``deletions`` proposes cuts from the smallest to the
largest, ``references`` finds what refers back to a thing, and ``draft`` holds the edited text.
``repair`` takes the first deletion after which the parser finds no new claim.
"""
