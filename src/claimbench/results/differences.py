"""Whether two records were measured on the same data under the same protocol."""

import json
from typing import Any

from claimbench.results.record import Record
from claimbench.results.run import DatasetInfo


def differences(old: Record, new: Record) -> list[str]:
    """The data sets and protocol settings that both runs have, but not alike."""
    found = []
    before = datasets_by_study(old)
    for (study, name), now in datasets_by_study(new).items():
        for (old_study, old_name), was in before.items():
            same_set = name == old_name and (study == old_study or not study or not old_study)
            if (
                same_set
                and was.digest
                and now.digest
                and not (now.has_content(was.digest) or was.has_content(now.digest))
            ):
                found.append(f"data set {name} has other content (digest {was.digest[:12]}, then {now.digest[:12]})")
    for study, protocol in new.run.protocol.items():
        if study in old.run.protocol:
            earlier = old.run.study(study).earlier | new.run.study(study).earlier
            found += _settings_that_differ(f"protocol {study}", earlier | old.run.protocol[study], earlier | protocol)
    return list(dict.fromkeys(found))


def datasets_by_study(record: Record) -> dict[tuple[str, str], DatasetInfo]:
    """Give the data sets by study and name. The study is empty where the record does not say."""
    run = record.run
    found = {(study, name): info for study, about in run.studies.items() for name, info in about.datasets.items()}
    listed = {name for _, name in found}
    return found | {("", name): info for name, info in run.datasets.items() if name not in listed}


def _settings_that_differ(where: str, old: Any, new: Any) -> list[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        return [
            difference
            for name in sorted(old.keys() | new.keys())
            for difference in _settings_that_differ(f"{where}.{name}", old.get(name), new.get(name))
        ]
    # Through JSON, since a run in memory may hold tuples where its file holds lists.
    before, after = json.dumps(old), json.dumps(new)
    return [] if json.loads(before) == json.loads(after) else [f"{where} is {before}, then {after}"]
