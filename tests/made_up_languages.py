"""Aligned text that a tiny model learns in seconds: English clauses, with a cipher for each target language."""

import random

from claimbench.studies.traces.data import builtin

CIPHERS = {"xx": "kqzvx", "yy": "fjmpg"}


def english(count=1500):
    rng = random.Random(0)
    words = sorted({word for pair in builtin.load("templ-pas", size=3).items for word in pair.b[:-1].lower().split()})
    return [" ".join(rng.choices(words, k=rng.randint(3, 6))) for _ in range(count)]


def translated(sentence, language):
    return " ".join("".join(random.Random(word).choices(CIPHERS[language], k=5)) for word in sentence.split())


def write(folder, sentences):
    """Write en.txt and a file for each cipher, and give the options that name them."""
    folder.mkdir(exist_ok=True)
    (folder / "en.txt").write_text("".join(f"{each}\n" for each in sentences), encoding="utf-8")
    for language in CIPHERS:
        (folder / f"{language}.txt").write_text("".join(f"{translated(each, language)}\n" for each in sentences))
    return [f"--source={folder / 'en.txt'}", *(f"--target={each}={folder / each}.txt" for each in CIPHERS)]
