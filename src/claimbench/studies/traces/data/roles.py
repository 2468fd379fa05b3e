"""The main verb, its subject and its object in two dependency trees of one pair."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from claimbench.corpora.spans import is_word
from claimbench.corpora.trees import Tree, Word
from claimbench.studies.traces.data.pairs import Pair

# Universal Dependencies 2, then UD 1 and Stanford dependencies.
_OBJECT = ("obj", "dobj")
_PASSIVE_SUBJECT = ("nsubj:pass", "nsubjpass")
_PASSIVE = (*_PASSIVE_SUBJECT, "aux:pass", "auxpass", "csubj:pass", "csubjpass")
_AGENT = ("obl:agent", "nmod:agent", "agent")
_PARTICLE = ("compound:prt", "prt")
_BY = ("by", "von", "durch")
_NEGATORS = ("not", "n't", "n’t", "never", "no", "nobody", "nothing", "none", "nicht", "nie", "kein")


def find_pairs(trees: Iterable[tuple[Tree, Tree]], alternation: str | None, dropped: Counter[str]) -> list[Pair]:
    """A pair for each role that has the same lemma in both trees. What is left out is counted in `dropped`."""
    pairs: list[Pair] = []
    for a, b in _with_whole_verbs(list(trees)):
        if reason := _unusable(a, b, alternation):
            dropped[reason] += 1
        else:
            pairs += _targets(a, b, dropped)
    return pairs


def alternation_of(trees: Sequence[tuple[Tree, Tree]]) -> str | None:
    """The one alternation that most pairs show from the first tree to the second."""
    shown = {
        "passive": sum(is_passive(b) and not is_passive(a) for a, b in trees),
        "negation": sum(_negators(b) > _negators(a) for a, b in trees),
    }
    found = [name for name, count in shown.items() if 2 * count > len(trees)]
    return found[0] if len(found) == 1 else None


def main_verb(tree: Tree) -> Word | None:
    roots = [word for word in tree.words if word.head == 0]
    return roots[0] if len(roots) == 1 and roots[0].upos == "VERB" else None


def is_passive(tree: Tree) -> bool:
    verb = main_verb(tree)
    return verb is not None and bool(tree.children(verb.id, *_PASSIVE, *_AGENT) or "Voice=Pass" in verb.feats)


def candidates(tree: Tree) -> dict[str, list[Word]]:
    """The words that may fill each role. A passive's agent is the subject, and its subject the object."""
    if not (verb := main_verb(tree)):
        return {}
    if is_passive(tree):
        subject, patient = _agents(tree, verb), tree.children(verb.id, *_PASSIVE_SUBJECT, "nsubj")
        return {"verb": [verb], "subject": subject, "object": patient}
    return {"verb": [verb], "subject": tree.children(verb.id, "nsubj"), "object": tree.children(verb.id, *_OBJECT)}


def _with_whole_verbs(trees: Sequence[tuple[Tree, Tree]]) -> list[tuple[Tree, Tree]]:
    """German "holt ... ab" gets the lemma of "abgeholt", in all pairs if one pair has both forms.

    Without such a pair the particle stays apart, as in English, where "set up" is not "upset".
    """
    separable = {
        verb.lemma
        for pair in trees
        for one, other in (pair, pair[::-1])
        if (verb := main_verb(other)) and verb.lemma == _with_particle(one)
    }

    def whole(tree: Tree) -> Tree:
        if not (lemma := _with_particle(tree)) or lemma not in separable:
            return tree
        return Tree(tree.text, tuple(replace(word, lemma=lemma) if word.head == 0 else word for word in tree.words))

    return [(whole(a), whole(b)) for a, b in trees]


def _with_particle(tree: Tree) -> str | None:
    verb = main_verb(tree)
    particles = tree.children(verb.id, *_PARTICLE) if verb else []
    return "".join(word.lemma for word in [*particles, verb]) if verb and particles else None


def _agents(tree: Tree, verb: Word) -> list[Word]:
    """List the possible agents. Without the subtype, "by noon" is one too, and the active subject decides later."""
    phrases = tree.children(verb.id, *_AGENT) or [
        word
        for word in tree.children(verb.id, "obl", "nmod", "prep")
        if any(marker.lemma in _BY for marker in (word, *tree.children(word.id, "case")))
    ]
    # In Stanford dependencies the preposition heads its noun.
    return [noun for phrase in phrases for noun in tree.children(phrase.id, "pobj") or [phrase]]


def _negators(tree: Tree) -> int:
    return sum(word.lemma in _NEGATORS or word.deprel == "neg" or "Polarity=Neg" in word.feats for word in tree.words)


def _unusable(a: Tree, b: Tree, alternation: str | None) -> str | None:
    verb_a, verb_b = main_verb(a), main_verb(b)
    if a.text == b.text:
        return "identical sentences"
    if not verb_a or not verb_b:
        return "the root is not a verb"
    if verb_a.lemma != verb_b.lemma:
        return "the main verbs differ"
    if alternation == "passive" and (is_passive(a) or not is_passive(b)):
        return "not active, then passive"
    if alternation == "negation" and _negators(a) > _negators(b):
        return "not affirmative, then negated"
    return None


def _targets(a: Tree, b: Tree, dropped: Counter[str]) -> Iterator[Pair]:
    roles_b = candidates(b)
    for role, in_a in candidates(a).items():
        in_b = roles_b[role]
        if not in_a and not in_b:  # an intransitive verb loses nothing
            continue
        matches = [(one, other) for one in in_a for other in in_b if one.lemma == other.lemma]
        if not in_a or not in_b:
            dropped[f"{role} only: missing from one sentence"] += 1
        elif len(matches) != 1:
            dropped[f"{role} only: {'several candidates' if matches else 'the lemmas differ'}"] += 1
        else:
            one, other = matches[0]
            if one.span and other.span and is_word(one.span, a.text) and is_word(other.span, b.text):
                yield Pair(a.text, b.text, role, one.span, other.span, one.lemma)
            else:
                dropped[f"{role} only: inside a contraction"] += 1
