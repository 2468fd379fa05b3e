"""A claim as its study's TOML file states it, and the verdict on a measurement. Usable without pytest."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, NonNegativeFloat, model_validator
from pydantic.dataclasses import dataclass as typed_dataclass

from claimbench.files import same_folder
from claimbench.measures import Case, Check, Items, Key, Value, Verdict, worst
from claimbench.reasons import Reason
from claimbench.results.run import ClaimInfo, Kind
from claimbench.schema import Count, Fields, Names, Typed
from claimbench.support.layers import layer_numbers

Facts = Mapping[str, Any]  # a case's key, and what else a rule may ask about, such as the model's objective


@dataclass(frozen=True)
class Measurement:
    values: dict[str, Value]
    details: dict[str, Any] = field(default_factory=dict)
    doubt: str | None = None  # why these values cannot settle the claim, wherever they lie
    items: Items | None = None

    def with_values(self, **more: Value) -> "Measurement":
        return replace(self, values=self.values | more)

    def with_details(self, **more: Any) -> "Measurement":
        """Add those of the details that are not empty."""
        return replace(self, details=self.details | {name: each for name, each in more.items() if each})


def matches(when: Facts, facts: Facts) -> bool:
    def fits(name: str, wanted: Any) -> bool:
        return wanted == facts.get(name) or (name == "model" and same_folder(str(wanted), facts.get(name, "")))

    listed = {name: wanted if isinstance(wanted, list) else [wanted] for name, wanted in when.items()}
    return all(any(fits(name, wanted) for wanted in choices) for name, choices in listed.items())


class Threshold(Typed):
    name: str
    at_least: float | None = None
    at_most: float | None = None
    strict: bool = False  # a value of exactly `at_least` fails
    relative_to: str | None = None  # another value, from which the bounds count

    @model_validator(mode="after")
    def _can_hold_and_fail(self) -> Self:
        if self.at_least is None and self.at_most is None:
            raise ValueError(f"the check on {self.name} needs at_least, at_most or both")
        if self.at_least is not None and self.at_most is not None and self.at_least > self.at_most:
            raise ValueError(f"{self.name} cannot be at least {self.at_least:g} and at most {self.at_most:g}")
        return self

    @property
    def check(self) -> Check:
        return Check(self.name, self.at_least, self.at_most, self.strict)

    def check_of(self, values: Mapping[str, Value]) -> Check:
        if not self.relative_to:
            return self.check
        origin = values[self.relative_to].value
        low, high = (None if bound is None else round(origin + bound, 4) for bound in (self.at_least, self.at_most))
        return Check(self.name, low, high, self.strict)


class Need(Typed):
    """A value without which the claim does not apply."""

    name: str
    at_least: float


class Rule(Typed):
    """Other `checks` for the cases that match, or the reason why they stay `unjudged`."""

    when: dict[str, Any]
    checks: list[Threshold] | None = Field(default=None, min_length=1)
    unjudged: str | None = None


class Known(Typed):
    """A failure that is expected."""

    when: dict[str, Any]
    reason: str
    may_hold: bool = False  # then a run in which it holds gives no warning


class Published(Fields):
    """A paper's figures for the cases that match: claim -> role -> layer -> figure."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, dict[str, dict[str, float]]]
    when: dict[str, Any]

    @model_validator(mode="before")
    @classmethod
    def _with_every_level(cls, given: Any) -> Any:
        """Let a claim whose cases have no role, or no layer, leave those levels out."""

        def by_role(figures: Any) -> Any:
            if not isinstance(figures, dict):
                return {"": {"": figures}}
            if all(name.isdecimal() for name in figures):
                return {"": figures}
            return {role: own if isinstance(own, dict) else {"": own} for role, own in figures.items()}

        if not isinstance(given, dict):
            return given
        return {name: part if name == "when" else by_role(part) for name, part in given.items()}

    @property
    def by_claim(self) -> dict[str, dict[str, dict[str, float]]]:
        return self.__pydantic_extra__


class Contrary(Typed):
    """The models in which the paper looked for the claim, and did not find it."""

    models: Names
    in_paper: str


class Main(Typed):
    """What the keys of a claim's main cases have. Only those decide its answer.

    A function runs on no other built-in data set than its main ones.
    """

    dataset: str | Names | dict[str, Names] | None = None  # a table gives one answer for each of its names
    role: str | Names | None = None
    layer: int | str | list[int | str | float] | None = None  # a fraction is a share of the model's depth
    variant: str | Names | None = None

    @model_validator(mode="after")
    def _names_layers(self) -> Self:
        layer_numbers(self.layer if isinstance(self.layer, list) else [self.layer or 0], 1)
        return self


@typed_dataclass(frozen=True, config=ConfigDict(allow_inf_nan=False, defer_build=True))
class Claim:
    """A [claims.ID] table. The registry adds `id`, `study`, `published` and `known`, and a profile `own`."""

    id: str
    study: str
    statement: str  # for the report, like `criterion` and `section`
    criterion: str
    checks: Sequence[Threshold] = ()  # without any, it has no verdict, and `watch` gives its direction
    kind: Kind = "quality"  # or "description", for the gate
    section: str = ""
    measure: str = ""  # the value that it checks first, in plain words
    in_paper: str = ""  # what the paper reports, for cases with no figure of their own
    tolerance: NonNegativeFloat | None = None  # by default its study's, and else it follows the scale of the scores
    qualifies: str | None = None  # makes it a control
    trained: bool = False  # it rests on a training run, which another seed repeats differently
    watch: Mapping[str, Literal["higher", "lower"]] = field(default_factory=dict)  # further values for the gate
    needs: Sequence[Need] = ()  # with a value below one of these, the claim does not apply
    rules: Sequence[Rule] = ()  # the first whose `when` matches gives other `checks`, or is `unjudged`
    published: Sequence[Published] = ()
    known: Sequence[Known] = ()
    version: Count = 1  # it rises when the measurement or the criterion changes
    luck: Mapping[str, NonNegativeFloat] = field(default_factory=dict)  # how far another training run moves a value
    own: Sequence[str] = ()  # what the user's profile has set: "threshold", "tolerance"
    also_qualifies: Sequence[str] = ()  # further claims of which it is a control
    tested: Sequence[str] = ()  # the models that the paper tested it on; by default, its study's
    contrary: Contrary | None = None
    main: Main = field(default_factory=Main)
    at_any_layer: bool = False  # it holds if it does at one of its main layers
    figures_within: NonNegativeFloat | None = None  # on the paper's own data: how near its figures ours must come
    for_own_data: bool = False  # on built-in data it runs only when --claim names it
    otherwise: str = ""  # of a control: what is so where it fails, as a clause

    def __post_init__(self) -> None:
        if not (self.checks or self.watch):
            raise ValueError("a claim needs checks, or a value to watch")

    def about(self, controls: Sequence[str] = ()) -> ClaimInfo:
        """Describe the claim for a record. `controls` are those of its controls that the run's data allows."""
        stated = {name: getattr(self, name, controls) for name in ClaimInfo.model_fields}
        plain = {name: each.plain() if isinstance(each, Typed) else each for name, each in stated.items()}
        short = ClaimInfo.model_validate(plain).model_dump(exclude_defaults=True)
        return ClaimInfo.model_validate(short | {"kind": self.kind})  # without a kind, it is of an earlier release

    def conditions(self) -> Iterator[Facts]:
        """List every `when` that is written for this claim."""
        yield from (rule.when for rule in self.rules)
        yield from (table.when for table in self.published if self.id in table.by_claim)
        for entry in self.known:
            if "claim" in entry.when and matches({"claim": entry.when["claim"]}, {"claim": self.id}):
                yield entry.when

    def paper(self, facts: Facts) -> float | None:
        for table in self.published:
            if matches(table.when, facts) and self.id in table.by_claim and not facts.get("own_data"):
                layer = "" if facts["layer"] is None else str(facts["layer"])
                by_variant = self.figures_within is not None and not facts["role"]
                return table.by_claim[self.id].get(facts["variant" if by_variant else "role"] or "", {}).get(layer)
        return None

    def judge(self, key: Key, facts: Facts, found: Measurement, first_only: bool = False) -> Case:
        """Give the case with its verdict: by all of the claim's checks, or by the first alone."""
        facts = {"own_data": False, **facts, **key._asdict()}
        rule = next((rule for rule in self.rules if matches(rule.when, facts)), Rule(when={}))
        paper = self.paper(facts)
        if rule.unjudged is not None:
            return Case(key, Verdict.NOT_APPLICABLE, rule.unjudged, paper, found.values, details=found.details)

        for need in self.needs:
            if (value := found.values[need.name]).value < need.at_least:
                wanted = Check(need.name, need.at_least)
                unmet = Reason.of("precondition", name=need.name, value=f"{value.value:z.3f}", wanted=str(wanted))
                return Case(key, Verdict.NOT_APPLICABLE, unmet, paper, {need.name: value}, (wanted,))

        checks = tuple(each.check_of(found.values) for each in rule.checks or self.checks)[: 1 if first_only else None]
        if not checks:
            values = {name: found.values[name] for name in self.watch} | found.values
            return Case(key, Verdict.MEASURED, None, paper, values, details=found.details, items=found.items)
        verdicts = {check: check.verdict(found.values[check.name]) for check in checks}
        verdict = Verdict.INCONCLUSIVE if found.doubt else worst(verdicts.values())
        reason = None
        if verdict != Verdict.HOLDS:
            missed = (check for check in checks if found.doubt or verdicts[check] != Verdict.HOLDS)
            misses = [[check.name, found.values[check.name].shown(3, [check]), str(check)] for check in missed]
            in_paper = (
                None if facts.get("own_data") else self.in_paper if paper is None else f"the paper has {paper:z.2f}"
            )
            reason = Reason.of("missed", misses=misses, doubt=found.doubt, in_paper=in_paper or None)
        known = next((entry.reason for entry in self.known if matches(entry.when, facts)), None)
        items = found.items if found.items and any(check.name == found.items.value for check in checks) else None
        known = known if reason else None
        return Case(key, verdict, reason, paper, found.values, checks, found.details, known, items=items)
