"""A claim as cases/ states it, and the verdict on a measurement. Usable without pytest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from claimbench.measures import Case, Check, Key, Value, Verdict, worst

Facts = Mapping[str, Any]  # a case's key, and what else a rule may ask about, such as the model's objective


@dataclass(frozen=True)
class Measurement:
    values: dict[str, Value]
    details: dict[str, Any] = field(default_factory=dict)
    doubt: str | None = None  # why these values cannot settle the claim, wherever they lie


def matches(when: Facts, facts: Facts) -> bool:
    return all(facts.get(name) in (wanted if isinstance(wanted, list) else [wanted]) for name, wanted in when.items())


@dataclass(frozen=True)
class Claim:
    id: str
    study: str
    statement: str
    criterion: str
    checks: Sequence[Mapping[str, Any]]
    section: str = ""
    in_paper: str = ""  # what the paper reports, for cases with no figure of their own
    tolerance: float = 0.02
    qualifies: str | None = None  # makes it a control
    trained: bool = False  # it rests on one training run, whose luck is not in its intervals
    watch: Mapping[str, str] = field(default_factory=dict)
    needs: Sequence[Mapping[str, Any]] = ()  # a `name` and `at_least`: with a value below it, the claim does not apply
    rules: Sequence[Mapping[str, Any]] = ()  # the first whose `when` matches gives other `checks`, or is `unjudged`
    published: Sequence[Mapping[str, Any]] = ()
    known: Sequence[Mapping[str, Any]] = ()

    @property
    def marker(self) -> str:
        return "controls" if self.qualifies else self.study

    def about(self) -> dict[str, Any]:
        names = ("study", "statement", "criterion", "section", "tolerance", "qualifies", "trained", "watch")
        return {name: getattr(self, name) for name in names}

    def paper(self, facts: Facts) -> float | None:
        for table in self.published:
            if matches(table["when"], facts):
                return table.get(self.id, {}).get(facts["role"], {}).get(str(facts["layer"]))
        return None

    def judge(self, key: Key, facts: Facts, found: Measurement) -> Case:
        facts = {**facts, **key._asdict()}
        rule = next((rule for rule in self.rules if matches(rule["when"], facts)), {})
        paper = self.paper(facts)
        if "unjudged" in rule:
            return Case(key, Verdict.NOT_APPLICABLE, rule["unjudged"], paper, found.values, details=found.details)

        for need in (Check(**need) for need in self.needs):
            if (value := found.values[need.name]).value < (need.at_least or 0):
                unmet = f"{need.name} is {value.value:.3f}, and the claim needs {need}"
                return Case(key, Verdict.NOT_APPLICABLE, unmet, paper, {need.name: value}, (need,))

        checks = tuple(Check(**check) for check in rule.get("checks", self.checks))
        verdicts = {check: check.verdict(found.values[check.name]) for check in checks}
        verdict = Verdict.INCONCLUSIVE if found.doubt else worst(verdicts.values())
        reason = None
        if verdict != Verdict.HOLDS:
            parts = [
                f"{check.name} is {found.values[check.name]}, wanted {check}"
                for check in checks
                if found.doubt or verdicts[check] != Verdict.HOLDS
            ]
            parts += filter(None, [found.doubt, self.in_paper if paper is None else f"the paper has {paper:.2f}"])
            reason = "; ".join(parts)
        known = next((entry["reason"] for entry in self.known if matches(entry["when"], facts)), None)
        return Case(key, verdict, reason, paper, found.values, checks, found.details, known if reason else None)
