"""The tables and the figure of the experiment on translation encoders, from report/translation."""

from dataclasses import dataclass
from pathlib import Path

from findings_tables import main_cases, markdown
from translation_experiment import MODELS

from claimbench.measures import Case
from claimbench.pretraining.job import MASKED, Training
from claimbench.reporting.charts import Chart, Panel, Series
from claimbench.results.record import Record, load

STATES = {"trained": "", "untrained": "-untrained"}  # with the ending of their models' names
_SICK, _ROLES = {"sick-pas": "passives", "sick-neg": "negation"}, ("verb", "subject", "object")
_TRANSFERS = ("transfer-dataset", "transfer-dataset-translation")
_CLAIMS = ["transfer-dataset-translation", "transfer-role-translation", "transfer-objective", "transfer-multilingual"]
_CLAIMS += ["transfer-multilingual-negation"]


@dataclass(frozen=True)
class Experiment:
    records: dict[str, Record]  # by state
    trainings: dict[str, Training]  # by model

    @classmethod
    def read(cls, folder: Path) -> "Experiment":
        records = {state: load(folder / f"{state}.json") for state in STATES}
        return cls(
            records, {name: Training.model_validate_json((folder / f"{name}.json").read_bytes()) for name in MODELS}
        )

    def _transfers(self, state: str, model: str, dataset: str) -> list[Case]:
        cases = (case for claim in _TRANSFERS for case in main_cases(self.records[state], claim, model + STATES[state]))
        return [case for case in cases if case.key.dataset == dataset]

    def scores(self) -> str:
        rows = []
        for name, training in self.trainings.items():
            for target, score in training.outcome.scores.items() if training.outcome else ():
                words = ("Masked tokens found, in percent", "Always the commonest token")
                measure, rival = words if target == MASKED else (f"chrF into {target}", "Copying the source")
                rows.append([f"`{name}`", measure, f"{score.value:.1f}", rival, f"{score.rival:.1f}"])
        return markdown(["Model", "On held-out text", "Its score", "Rival", "The rival's score"], rows)

    def answers(self) -> str:
        """Tabulate the translators' answers, each with the value that untrained models have."""
        rows, (trained, untrained) = [], self.records.values()
        for claim in _CLAIMS:
            for found in (trained.finding(claim, model) for model in MODELS):
                if found and found.is_main and found.mean:
                    before = untrained.finding(claim, found.model + STATES["untrained"])
                    rows.append(
                        [
                            f"`{claim}`",
                            f"`{found.model}`",
                            f"{found.wanted}",
                            found.mean.brief,
                            before.mean.brief if before and before.mean else "no trace to erase",
                            found.outcome,
                        ]
                    )
        return markdown(["Claim", "Model", "Each case needs", "Value", "Before training", "Answer"], rows)

    def chart(self) -> Chart:
        def series(state: str, model: str, dataset: str, role: str) -> Series:
            cases = [case for case in self._transfers(state, model, dataset) if case.key.role == role]
            layers, values = [case.key.layer or 0 for case in cases], [case.values["removed"] for case in cases]
            points = [each.value for each in values]
            if state == "trained":
                return Series(model, layers, points, y_intervals=[(each.low, each.high) for each in values])
            return Series(f"{model}, untrained", layers, points, "dashed", colour=model)

        rows = [
            [
                Panel(
                    f"{words}, {role}",
                    [each for model in MODELS for state in STATES if (each := series(state, model, dataset, role)).x],
                    "layer",
                    "share removed",
                    share=True,
                )
                for role in _ROLES
            ]
            for dataset, words in _SICK.items()
        ]
        note = (
            "An extension of the paper, on small models with one seed each. Bars are 95% intervals over lemmas. "
            "A point is missing where a probe scores under 0.60 before erasure."
        )
        return Chart("translation", "translation", "How much the templates' eraser removes from SICK", "", rows, [note])
