"""What the study adds to a report."""

from claimbench.reporting.views import Views
from claimbench.studies.traces import exceptions
from claimbench.studies.traces.data.pairs import ROLES
from claimbench.studies.traces.rivals import NEEDS
from claimbench.studies.traces.transfers import HALVES
from claimbench.studies.traces.views import words
from claimbench.studies.traces.views.echo import as_models
from claimbench.studies.traces.views.figures import figures
from claimbench.studies.traces.views.paper_tables import paper_tables

VIEWS = Views(
    citation="Celikkanat et al., 2020",
    tables=lambda record: paper_tables(as_models(record)),
    charts=lambda record: figures(as_models(record)),
    heading="Accuracies, distances and transfers",
    roles=ROLES,
    briefs=words.BRIEFS,
    terms=words.TERMS,
    examples=words.examples,
    variants=dict.fromkeys((*HALVES, *exceptions.CLAIMS), "eraser from") | dict.fromkeys(NEEDS, "against"),
    files=[
        *(f"tables/{name}" for name in ("table-[12]", "accuracy-*", "distances", "transfers-between-*")),
        *(
            f"figures/{name}"
            for name in ("accuracy-*", "mds-*", "distances-*", "transfer-*", "curves", "curves-[0-9]*", "eraser-size*")
        ),
    ],
)
