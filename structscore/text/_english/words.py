"""General English word classes."""

from __future__ import annotations

import re
from functools import lru_cache

from . import vocabulary


def word_set(text: str) -> frozenset[str]:
    """Return the words of a list that is written with spaces."""
    return frozenset(text.split())


ARTICLES = word_set("a an the")
_TAKES_AN = re.compile(
    r"""(?!e[uw]|one\b|once|uni(?![dmn])|unanim|u[bcfklrstv][aeiou]|ukr)[aeiouàáâäèéêëíîóôöú]
    |h(?:our|onest|onou?r|eir)|[fhlmnrsx](?:-|$)|8|1[18](?!\d)""",
    re.VERBOSE,
)
DETERMINERS = ARTICLES | word_set(
    "all another any each every his her its my no other our some their these this those your"
)
POSSESSIVES = word_set("her his its my our their your")
DEFINITE = POSSESSIVES | word_set("that the these this those")
COPULAS = word_set("am are be been being is was were")
CONJUNCTIONS = word_set("and or & but nor")
CLAUSE_OPENERS = word_set("as because so when where whereas while whilst")
NEGATIONS = word_set("not n't n\u2019t never")
DENIAL = re.compile(r"(?:no|not|never|nowhere|without|neither|nor|none|\w+n['\u2019]t)")
EXCLUSIONS = frozenset(
    {"devoid of", "empty of", "except", "except for", "excluding", "free of", "instead of"}
    | {"lacking", "lacks", "minus", "missing", "rather than", "without"}
    | {"apart from", "aside from", "besides", "but", "other than"}
)
"""Words that say that what follows them is absent."""
RELATIVES = word_set("that which who")
PRONOUNS = word_set("he him himself herself i it itself me she them themselves they us we you")
PREPOSITIONS = word_set(
    """about above across after against along alongside amid amidst among amongst around at atop
    behind below beneath beside besides between beyond by down during for from in inside into near
    of off on onto out outside over past through throughout to toward towards under underneath up
    upon with within without"""
)
PLACES = word_set("back bottom center centre edge end front left middle rear right side top midst")
"""Nouns that complete a preposition: "on top of", "to the left of"."""
_REGION = r"(?:[ -]hand)? (?:area|corner|edge|half|part|portion|quadrant|section|side|\w+ground)"
POSITION = re.compile(
    r"\b(?:the )?(?:(?:bottom|cent[er]+|extreme|far|lower|middle|top|upper|very)[ -])*"
    rf"(?:bottom|left|right|(?<!on )top|(?:lower|upper|top)(?={_REGION}))"
    rf"(?:[ -](?:cent[er]+|middle))?(?:{_REGION})?$"
)
"""The ending of a preposition that places its subject in the picture, and takes no object."""
DIRECTIONS = {
    "left": (-1, 0),
    "right": (1, 0),
    **dict.fromkeys(word_set("above atop top upper"), (0, -1)),
    **dict.fromkeys(word_set("below beneath bottom lower under underneath"), (0, 1)),
    "behind": (0, -1),
    "front": (0, 1),
}
"""Where a preposition with this word puts its subject in a picture, as (rightwards, downwards).

Of two things on one ground, the nearer stands lower in the picture.
"""
DEPTHS = word_set("behind front")
BEFORE_PREPOSITION = {
    "adjacent": "to",
    "ahead": "of",
    "away": "from",
    "close": "to",
    "far": "from",
    "full": "of",
    "left": "of",
    "next": "to",
    "right": "of",
}

_NUMERALS = """one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen twenty"""
_TENS = "thirty forty fifty sixty seventy eighty ninety hundred"
NUMBERS = {
    **{word: value for value, word in enumerate(_NUMERALS.split(), 1)},
    **{word: 10 * value for value, word in enumerate(_TENS.split(), 3)},
    "both": 2,
    "dozen": 12,
}
VAGUE_COUNTS = word_set("few many multiple numerous several various")
COLLECTIVES = word_set(
    """amount array assortment bunch bunches cluster collection couple dozens flock group grouping
    groups handful herd kind kinds line lot lots number pair pairs pile piles plenty range row rows
    selection series set sets sort stack stacks trio type types variety"""
)
"""Nouns that only count what follows their "of"."""
QUANTIFIERS = VAGUE_COUNTS | {"both", "one"} | {f"{word} of" for word in COLLECTIVES - {"group"}}
INDEFINITE = word_set(
    "additional assorted different entire few identical main more other same single various whole"
)
"""Adjectives that pick a thing out or count it, and describe nothing."""
PAIRED = word_set(
    """binoculars clothes eyeglasses glasses goggles headphones jeans leggings overalls pajamas
    pants pliers scissors shorts slacks stairs sunglasses tights tongs trousers trunks"""
)
"""Plurals that can name one thing."""
PORTIONS = word_set(
    """batch bit bits chunk chunks part parts patch patches piece pieces portion section sections
    sheet slab slice slices strip strips"""
)
"""Nouns that name no thing of their own before "of", only some of what follows."""

COLOURS = word_set(
    """amber aqua auburn azure beige black blond blonde blue bronze brown burgundy cream crimson
    cyan fuchsia gold golden gray green grey indigo ivory khaki lavender lilac lime magenta maroon
    mauve multicolored multicoloured navy ochre olive orange pink purple red scarlet silver tan teal
    turquoise violet white yellow"""
)
FRUITS = word_set("lime olive orange")
"""Colours that are things where they stand alone."""
SHADES = word_set(
    """baby bright charcoal cherry chocolate coral dark darker deep emerald fluorescent hot light
    lighter lime midnight mint mustard navy neon olive pale peach royal salmon sky wine"""
)
"""Words that form one attribute with the colour after them."""
MATERIALS = word_set(
    """acrylic aluminium aluminum asphalt bamboo brass brick canvas cardboard cement ceramic
    chocolate chrome clay cloth cobblestone concrete copper cotton crystal denim dirt fabric fleece
    foam fur glass granite gravel hardwood iron lace leather linen mahogany marble mesh metal
    metallic nylon oak paper pine plastic plywood porcelain rock rubber satin silk steel stone straw
    stucco suede tile tin velvet vinyl wicker wire wood wooden wool woolen woollen"""
)
QUALITIES = word_set(
    """adult baby bare big blank camouflage checkered clean clear closed crispy dark dirty dry
    electric empty female flat floral fluffy furry fuzzy giant glossy grassy hairy huge large leafy
    little long male matte miniature muddy multicolor narrow new old open oval plaid rectangular
    rocky round rusty sandy shiny short small snowy spiral square striped tall thick thin tiny toy
    triangular wet wide woven young"""
)
"""Words for size, shape, pattern, state and age, which describe a noun that they precede."""
SIZES = {
    **dict.fromkeys(word_set("big bigger enormous giant gigantic huge large larger massive"), 1),
    **dict.fromkeys(word_set("little mini miniature small smaller tiny"), -1),
}
"""Words for size: 1 for the large end and -1 for the small."""
DESCRIPTIVE = COLOURS | MATERIALS | QUALITIES
INTENSIFIERS = word_set(
    "almost completely extremely mostly partially partly quite really slightly somewhat very"
)
ADJECTIVE_ENDINGS = word_set(
    """colored coloured covered edged haired leaved legged looking patterned shaped sized skinned
    sleeved themed toned"""
)
"""Participles that form one attribute with the word before them: "heart shaped"."""
FEATURES = word_set("color colour decker link size sleeve speed story storey style tone voltage")
"""Nouns that do the same before a name: "long sleeve shirt", "chain link fence"."""
STYLES = word_set("cut fit heel hem leg length neck print rise sleeve style toe waist wash")
"""Nouns that describe a garment in a shop's title: "boot cut trousers"."""

ANIMATE = word_set(
    """adult adults animal animals baby bear bird birds boy boys cat cats child children couple cow
    crowd dog dogs elephant family father female friend friends gentleman giraffe girl girls guy
    guys horse horses kid kids kitten ladies lady male man men mother people person player players
    puppy rider sheep somebody someone teenager toddler woman women worker workers zebra"""
)
PEOPLE = word_set("boy child girl guy lady man men people person woman women")
ACTIONS = word_set(
    """carry catch chase climb crawl dive drive eat fly hang hold jump kick kneel lay lean leap lie
    look play pose pull push ride run sit sleep smile splash stand swim throw wait walk wear"""
)
"""Verbs that are a safer reading than the nouns of the same spelling, after a subject."""
POSTURES = word_set("flow grow hang lie lean perch rest rise sit stand")
"""Verbs that say how a thing rests, and are often taken for nouns."""
ING_NOUNS = word_set(
    """awning bedding building ceiling clothing covering crossing drawing dressing duckling dumpling
    earring evening fencing flooring frosting icing king landing landscaping lettering lighting
    morning netting opening outcropping painting pudding railing ring scaffolding setting sibling
    siding sling spring string swing thing topping wedding wing writing"""
)
PURPOSES = word_set(
    """bathing bowling boxing cutting dining fishing frying living parking rocking shopping sleeping
    steering swimming washing"""
)
"""Gerunds that often say what a thing is for: "dining table"."""
FIXED_NAMES = frozenset(
    {"cell phone", "french fries", "high chair", "hot dog", "polar bear", "remote control"}
    | {"rock climber", "rock climbing", "teddy bear", "toilet paper", "wet suit"}
    | {"counter top", "fire hydrant", "french fry", "light pole", "light post", "light switch"}
    | {"ice cream", "measuring tape", "paper towel", "street light", "tank top", "traffic light"}
)
"""Names whose first word looks like an attribute and is none."""
PARTICLES = word_set("around down off out up")
PREDICATES = word_set("afloat alone asleep awake barefoot indoors outdoors outside")
"""Adjectives that follow their noun."""
STATES = word_set("back down off out up")
"""Particles that describe their subject when nothing follows: "the lid is up"."""
NOUNS = word_set("key oven skateboard ski snowboard surfboard")
"""Things that spaCy takes for adjectives at the start of a name: "oven door"."""
LIGHT_VERBS = word_set(
    """come comes coming do does doing get gets getting go goes going make makes making take takes
    taking to tries try trying use uses using"""
)
"""Verbs that name no action by themselves."""
INTENDING = word_set(
    """about attempt attempted attempting attempts prepare prepared prepares preparing ready tries
    try trying wait waited waiting waits"""
)
"""Words after which "to" introduces an aim."""
PLACING = word_set(
    """appear appears captured depicted found located nearby noticed observed pictured placed
    positioned present seen shown situated"""
)
"""Words that say only that their subject is there."""
POSSESSION = word_set("has have having holding holds wear wearing wears with without")
"""Words whose denial says that their object is absent."""
GENITIVES = word_set("'s ' \u2019s \u2019")
OWNING = POSSESSION | GENITIVES | {"dressed", "in"}
"""The words of a relation whose subject has or wears its object."""
MUTUAL_PREPOSITIONS = frozenset(
    {"across from", "adjacent to", "alongside", "beside", "besides", "by", "close to", "far from"}
    | {"near", "near to", "next to", "opposite", "with"}
)
MUTUAL_VERBS = word_set(
    """battle battles battling embrace embraces embracing face faces facing fight fighting fights
    greet greeting greets hug hugging hugs join joining joins kiss kisses kissing marries marry
    marrying meet meeting meets race races racing touch touches touching wrestle wrestles
    wrestling"""
)

PICTURES = word_set(
    "close-up closeup image photo photograph pic picture scene screenshot shot view"
)
MEDIA = PICTURES | word_set(
    """artwork cartoon depiction drawing frame headshot illustration painting portrait render
    rendering selfie sketch snapshot"""
)
"""Nouns that can name the picture itself."""
SHOWING = tuple(word_set("captur contain depict display featur includ portray reveal see show"))
"""How the verbs begin that lead from the picture to what is in it."""
EVOKING = tuple(
    word_set(
        "appear contribut convey creat emphasi enhanc evok exud impl lend seem suggest symboli"
    )
)
"""How the verbs begin that lead from a thing to an impression."""
CRAFT = word_set(
    """aesthetic air ambiance ambience angle anything art atmosphere backdrop background color
    colour composition distance element everything expression focus foreground lighting location
    masterpiece nature nothing others palette perspective place scene scenery setting space style
    subject texture vibe view viewer way weather"""
)
"""Nouns that WordNet can take for things, but that name no particular thing in a picture."""
FIGURES = word_set(
    """blanket body canvas carpet cloud curtain dash forest maze mosaic mountain ocean patchwork
    picture rainbow ribbon river sea splash sprinkle star tapestry track veil wall wave web"""
)
"""Nouns that are often a figure of speech before "of": "a blanket of snow"."""
MAKERS = word_set("artist audience camera lens painter photographer")
"""Nouns that, after "the", are more often before the picture than in it."""
GENERIC = word_set("item object one something thing")
"""Nouns that name a thing only with an attribute: "a red object", "a large one"."""
TECHNIQUES = word_set(
    """anime camera design engine film filter grain lens light photography shadow wallpaper
    watercolor"""
)
"""Nouns that, as a tag of their own, say how a picture was made."""


def article_for(word: str) -> str:
    """Return the indefinite article that goes before a word: "a unit", "an hour"."""
    return "an" if _TAKES_AN.match(word.lower()) else "a"


def is_visible_attribute(text: str) -> bool:
    """Whether a picture could show the attribute: "red" and "wet", but not "famous"."""
    last = text.lower().rpartition(" ")[2]
    is_opinion = vocabulary.is_opinion(last) and last not in DESCRIPTIVE and last not in SIZES
    return not is_opinion and last not in PLACING


def class_of(attribute: str) -> str | None:
    """Return "colour", "size" or "material", if the attribute is one of those."""
    last = attribute.lower().rpartition(" ")[2]
    classes = {"colour": COLOURS, "size": SIZES, "material": MATERIALS}
    return next((name for name, members in classes.items() if last in members), None)


def is_quantifier(count: str) -> bool:
    """Whether a count describes nothing about its object: "several", "a long row of"."""
    return " ".join(count.split()[-2:]) in QUANTIFIERS


@lru_cache(2**14)
def is_animate(name: str) -> bool:
    """Whether the name is that of a person or an animal."""
    last = name.lower().rpartition(" ")[2]
    return last in ANIMATE or vocabulary.kind_of(last) is vocabulary.Kind.BEING


def is_only_thing(word: str) -> bool:
    """Whether the word names something visible, and can hardly be an adjective or a verb."""
    is_thing = vocabulary.kind_of(word) is vocabulary.Kind.THING and not vocabulary.is_verb(word)
    return (is_thing or is_animate(word)) and not vocabulary.is_adjective(word)


def is_fixed_name(first: str, second: str) -> bool:
    """Whether two words are one of the `FIXED_NAMES`, or its plural."""
    return f"{first} {second}" in FIXED_NAMES or f"{first} {second}"[:-1] in FIXED_NAMES


@lru_cache(2**14)
def is_name(first: str, second: str) -> bool:
    """Whether two words name one thing, as "wine glass" does and "black cat" does not."""
    is_compound = first not in DESCRIPTIVE and vocabulary.is_compound(first, second)
    return is_compound or is_fixed_name(first, second)


def is_mutual(verb: str, preposition: str) -> bool:
    """Whether a relation holds both ways. Either of its parts may be empty."""
    if not preposition:
        return verb.rpartition(" ")[2] in MUTUAL_VERBS
    passive = preposition == "by" and verb.endswith(("ed", "en"))
    return preposition in MUTUAL_PREPOSITIONS and not passive


def quantity(word: str) -> int | None:
    """Return the number that ``word`` spells, if it spells one."""
    tens, _, units = word.replace("-", " ").partition(" ")
    if tens.endswith("ty") and tens in NUMBERS and units in NUMBERS:
        return NUMBERS[tens] + NUMBERS[units]
    return int(word) if word.isdecimal() and len(word) < 10 else NUMBERS.get(word)


def places_in(preposition: str) -> list[str]:
    """Return the words of a preposition that are `DIRECTIONS`. A corner has two."""
    return [word for word in re.split("[ -]", preposition) if word in DIRECTIONS]


def is_action(word: str) -> bool:
    """Whether ``word`` is a form such as "jumps" of one of the `ACTIONS`."""
    stems = (word[:-1], word[:-2], word[:-3] + "y")
    return word.endswith("s") and any(stem in ACTIONS for stem in stems)
