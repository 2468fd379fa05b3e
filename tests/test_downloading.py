"""The one downloader, against a local server that misbehaves."""

import hashlib
import io
import json
import threading
import time
import zipfile
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import quote

import pytest

from claimbench.corpora import downloading
from claimbench.errors import Unavailable
from claimbench.models.finding import location
from claimbench.models.finding.location import Location, find_base, find_model
from claimbench.studies.tags.data import open_tags

BODY = b"some bytes"


@pytest.fixture
def get(tmp_path, monkeypatch):
    """A function that downloads from a server with these troubles, one a request. It gives the waits and the agents."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    seen, waiting = SimpleNamespace(waits=[], agents=set()), []
    monkeypatch.setattr("tenacity.nap.time", SimpleNamespace(sleep=seen.waits.append))

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.agents.add(self.headers["User-Agent"])
            trouble = waiting.pop(0) if waiting and self.command == "GET" else {}
            if trouble.get("hang_up"):
                return
            self.send_response(trouble.get("status", 200))
            for header in {"Content-Length": len(BODY), **trouble.get("headers", {})}.items():
                self.send_header(*header)
            self.end_headers()
            time.sleep(trouble.get("pause", 0))
            with suppress(OSError):
                self.wfile.write(BODY[: trouble.get("cut")])

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    def download(*troubles):
        waiting.extend(troubles)
        file = downloading.RemoteFile("f", f"http://127.0.0.1:{server.server_port}/f", hashlib.sha256(BODY).hexdigest())
        downloading.download([file], tmp_path, "it")
        assert (tmp_path / "f").read_bytes() == BODY
        return seen

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield download
        server.shutdown()


@pytest.mark.parametrize(
    ("troubles", "waits"),
    [
        ([{"status": 503}] * 4, [1, 2, 4, 8]),
        ([{"status": 429, "headers": {"Retry-After": 17}}], [17]),
        ([{"status": 429, "headers": {"Retry-After": 86400}}], [downloading.LONGEST_WAIT_SECONDS]),
        ([{"cut": 3}] * 2, [1, 2]),
        ([{"hang_up": True}], [1]),
        pytest.param([{"pause": 6}], [], marks=pytest.mark.slow),
    ],
)
def test_a_passing_trouble_costs_only_a_wait(get, troubles, waits):
    seen = get(*troubles)
    assert seen.waits == waits and [agent.partition("/")[0] for agent in seen.agents] == ["claimbench"]


@pytest.mark.parametrize("troubles", [[{"status": 503}] * 5, [{"status": 404}], [{"cut": 3}] * 5])
def test_a_lasting_one_leaves_no_file(get, tmp_path, troubles):
    with pytest.raises(Unavailable, match="failed"):
        get(*troubles)
    assert [path.name for path in tmp_path.iterdir()] == [downloading.LOCK]


def test_many_files_of_one_commit_come_as_one_archive(tmp_path, monkeypatch):
    commit, asked, archive = "a" * 40, [], io.BytesIO()
    texts = {f"tei/play {number}.xml": str(number).encode() for number in range(downloading.MOST_FILES + 1)}
    with zipfile.ZipFile(archive, "w") as writing:
        for name, text in texts.items():
            writing.writestr(f"plays-{commit}/{name}", text)
    raw = f"https://raw.githubusercontent.com/org/plays/{commit}/"
    files = [downloading.RemoteFile(name, raw + quote(name), hashlib.sha256(texts[name]).hexdigest()) for name in texts]
    monkeypatch.setattr(downloading, "_reach", lambda url: None)
    monkeypatch.setattr(downloading, "_get", lambda _, url: asked.append(url) or archive.getvalue())

    downloading.download(files, tmp_path, "it")
    assert asked == [f"https://codeload.github.com/org/plays/zip/{commit}"]
    assert {name: (tmp_path / name).read_bytes() for name in texts} == texts
    with pytest.raises(Unavailable, match="not an archive of the pinned files"):
        downloading.download([replace(files[0], url=f"{raw}gone.xml"), *files[1:]], tmp_path / "other", "it")


def test_the_german_corpus_takes_under_60_requests():
    lines = map(json.loads, open_tags.INDEX.read_bytes().splitlines())
    counts = Counter(downloading.ON_GITHUB.fullmatch(line["url"]).group(1, 2) for line in lines if "url" in line)
    assert sum(1 if count > downloading.MOST_FILES else count for count in counts.values()) == 54


@pytest.mark.parametrize(("files", "has_base"), [(["model.safetensors"], False), (["adapter_model.safetensors"], True)])
def test_an_adapter_on_the_hub_is_described_without_its_weights(tiny_model, tmp_path, monkeypatch, files, has_base):
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "adapter_config.json").write_text(f'{{"base_model_name_or_path": "{tiny_model()}"}}')
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setattr("huggingface_hub.list_repo_files", lambda *_, **__: files)
    monkeypatch.setattr(location, "download", lambda *_: pytest.fail("it was downloaded"))
    assert bool(find_base("org/model", Location("org/model", "a" * 40, tmp_path))) == has_base


def test_a_revision_that_cannot_be_had_is_named():
    with pytest.raises(Unavailable, match="its revision nosuchbranch"):
        find_model("org/model@nosuchbranch")
