"""Is the user's own label encoded, beyond an untrained model, and can it be erased?"""

from pathlib import Path

from claimbench.packages import OwnData, StudyPackage

PACKAGE = StudyPackage(
    Path("cases/labelled.toml"),
    own_data=OwnData(
        "--labelled",
        "your own texts to probe: text,label and perhaps word and group",
        read=f"{__name__}.data:read_labelled",
        columns=["text", "label", "word", "group", "language"],
        needs="a file with the columns text,label, which --labelled names",
    ),
    views=f"{__name__}.views:VIEWS",
    on_request=True,
)
