"""What the paper found in a model, and whether our answer agrees."""

from claimbench.results.run import Run

NOT_TESTED = "The paper did not test this model."
_AGREEMENT = {"holds": "agree", "mostly holds": "mostly agree", "mostly fails": "mostly disagree", "fails": "disagree"}


def found_in_paper(run: Run, claim: str, model: str) -> bool | None:
    """Tell whether the paper found the claim in this very model, or give None if it did not test it."""
    about, facts = run.claim(claim), run.model(model)
    if facts.arguments or facts.in_place:  # it is altered, as by quantizing, or may be
        return None
    name = model.removesuffix(f"@{facts.revision}")
    return True if name in (about.tested or ()) else False if about.contrary and name in about.contrary.models else None


def agreement_with(words: str, expected: bool) -> str | None:
    order = list(_AGREEMENT)
    return _AGREEMENT[words if expected else order[-1 - order.index(words)]] if words in order else None


def paper_sentence(
    run: Run, claim: str, expected: bool | None, figure: float | None, agreement: str | None
) -> str | None:
    about = run.claim(claim)
    if expected is None:
        return NOT_TESTED if about.in_paper or about.tested else None
    if figure is not None:
        found = f"the paper has {figure:z.2f} for the same cases"
    else:
        found = about.contrary.in_paper if about.contrary and not expected else about.in_paper or "the paper finds this"
    on_it = " in this model" * (not expected)
    return f"{found[0].upper()}{found[1:]}{on_it}{f'; we {agreement}' * bool(agreement)}."
