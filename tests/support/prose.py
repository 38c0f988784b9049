import random

_WORDS = [
    "invoice",
    "total",
    "Größe",
    "支払い",
    "€",
    "🧾",
    'say "no"',
    "back\\slash",
    "line\n",
    "tab\t",
    "%s",
    "#",
    "=",
]


def prose(characters, seed):
    """Text that does not repeat itself, with characters that JSON escapes and characters of several bytes."""
    chance = random.Random(seed)
    words = [f"{chance.choice(_WORDS)} {chance.getrandbits(24):x}" for _ in range(characters // 8)]
    return " ".join(words)[:characters]
