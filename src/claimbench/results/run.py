"""The `run` part of a record: what its cases were measured with (docs/reference/results.md)."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field

from claimbench.measures import Key
from claimbench.schema import Stored

Kind = Literal["quality", "description"]  # whether one direction is better, or the claim only describes the model
OWN_STUDY = "own"  # of the claims that are functions of the user's
OWN_ITEMS = "own-items"  # stands for the data set in the keys of their cases
OWN_EXPECTATION = "expected by the user's profile: "  # opens the `known` of such a case


class ModelInfo(Stored):
    revision: str | None = None
    commit: str | None = None
    layers: int | None = None
    objective: str | None = None
    language: list[str] | None = None
    language_from: str | None = None  # card, listed, tokenizer, option or unknown
    targets: int | None = None
    multitask: bool = False
    prefix: str | None = None
    stands_for: str | None = None
    notes: dict[str, str] = Field(default_factory=dict)  # study -> a caveat; under "" it is for every study
    weights: str | None = None  # None for a model that was never loaded
    task_head: str | None = None  # a digest, if it has one such as a classifier's
    ignores_head: bool = False  # the user has excused a change in that head
    in_place: bool = False  # it was an object of the caller's, which its weights do not identify
    settings: dict[str, Any] = Field(default_factory=dict)  # of that object, if it was a Model and had its own
    dtype: str | None = None  # what it computed in
    arguments: dict[str, Any] = Field(default_factory=dict)  # the --model-arg that its outputs may depend on
    stated: dict[str, Any] | None = None  # the facts above that the user gave
    presumed: dict[str, Any] = Field(default_factory=dict)  # those that the user may have given, for this name alone


class DatasetInfo(Stored):
    digest: str | None = None
    size: int | None = None
    origin: str | None = None
    caveat: str | None = None
    dropped: dict[str, int] = Field(default_factory=dict)
    note: str | None = None  # what was assumed in reading the user's file
    skipped_lines: list[int] = Field(default_factory=list)  # of the user's file, under --skip-bad-rows
    alternation: str | None = None  # in paired data, what differs within a pair
    own: bool | None = None
    language: str | None = None  # None: that of its study
    digest_as_ordered: str | None = None  # of the user's rows in the file's order, as earlier releases stored it


class StudyInfo(Stored):
    title: str = ""
    paper: str = ""
    language: str | None = None
    layers: list[int | str] = Field(default_factory=list)  # as they were named
    earlier: dict[str, Any] = Field(default_factory=dict)  # a setting -> what runs did before it existed
    datasets: dict[str, DatasetInfo] = Field(default_factory=dict)
    skipped: list[str] = Field(default_factory=list)  # the claims that run only when --claim names them
    stand_ins: dict[str, str] = Field(default_factory=dict)  # a data set that could not be had -> the one used instead


class ContraryInfo(Stored):
    models: list[str] = Field(default_factory=list)
    in_paper: str = ""


class ClaimInfo(Stored):
    study: str = ""
    statement: str = ""
    criterion: str = ""
    section: str = ""
    measure: str = ""
    kind: Kind = "quality"
    tolerance: float | None = None  # None: it follows the scale of the scores
    qualifies: str | None = None
    also_qualifies: list[str] = Field(default_factory=list)
    controls: list[str] = Field(default_factory=list)  # those that the run's data allows, whether or not they ran
    otherwise: str = ""
    tested: list[str] | None = None  # the models that the paper found it in
    in_paper: str = ""
    contrary: ContraryInfo | None = None
    at_any_layer: bool = False
    figures_within: float | None = None
    main: dict[str, Any] = Field(default_factory=dict)  # what its main cases have in their keys; "" is no such part
    trained: bool = False
    watch: dict[str, Literal["higher", "lower"]] = Field(default_factory=dict)
    version: int = 1
    luck: dict[str, float] = Field(default_factory=dict)
    own: list[str] = Field(default_factory=list)  # what the user's profile has set


class Filters(Stored):
    """What the user's options selected. None: they did not select by this."""

    studies: list[str] | None = None
    claims: list[str] | None = None
    datasets: list[str] | None = None
    layers: list[int] | Literal["all"] | None = None
    layers_by_model: dict[str, list[int]] | None = None  # "last" is another number in each model
    models: list[str] | None = None
    left_out: list[Key] = Field(default_factory=list)


class Run(Stored):
    profile: str | None = None
    seed: int | None = None
    device: str | None = None
    dtype: str | None = None  # "auto" if the models differ in it
    dtype_is_auto: bool = False
    started: str | None = None
    complete: bool = True
    abridged: bool = False  # cases that no answer rests on may have been cut from the record
    versions: dict[str, str] = Field(default_factory=dict)
    protocol: dict[str, dict[str, Any]] = Field(default_factory=dict)
    studies: dict[str, StudyInfo] = Field(default_factory=dict)
    claims: dict[str, ClaimInfo] = Field(default_factory=dict)
    own_rules: dict[str, Any] = Field(default_factory=dict)  # the `claims` and `known` of the user's profile
    filters: Filters = Field(default_factory=Filters)
    datasets: dict[str, DatasetInfo] = Field(default_factory=dict)  # where studies share a name, the first one's
    models: dict[str, ModelInfo] = Field(default_factory=dict)

    def model(self, name: str) -> ModelInfo:
        return self.models.get(name, _NO_MODEL)

    def claim(self, id_: str) -> ClaimInfo:
        return self.claims.get(id_, _NO_CLAIM)

    def controls_of(self, claim: str) -> list[str]:
        return [name for name, about in self.claims.items() if claim in (about.qualifies, *about.also_qualifies)]

    def with_claim_facts(self, study: str, facts: Mapping[str, Mapping[str, Any]]) -> "Run":
        """Add these fields to the study's claims that do not say what their paper tested."""
        lacking = (id_ for id_, about in self.claims.items() if about.study == study and about.tested is None)
        added = {id_: self.claims[id_].but(**facts[id_]) for id_ in lacking if id_ in facts}
        return self.but(claims=self.claims | added) if added else self

    def study(self, name: str) -> StudyInfo:
        return self.studies.get(name, _NO_STUDY)

    def dataset(self, study: str, name: str) -> DatasetInfo:
        """Describe a data set, whose name is its study's own. A record may also list it under the run alone."""
        return self.study(study).datasets.get(name, self.datasets.get(name, _NO_DATASET))


_NO_MODEL, _NO_CLAIM, _NO_STUDY, _NO_DATASET = ModelInfo(), ClaimInfo(), StudyInfo(), DatasetInfo()
