"""The one engine for ACE, behind both ``get_scorer("ace")`` and ``inspection.audit``.

A ``Task`` holds the items and the captions. A ``Trial`` scores them once, and then gives an
``Effect`` for each list of edited captions.
"""
