import hashlib
import io
import json
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from claimbench.corpora import downloading
from claimbench.errors import InputError, Unavailable
from claimbench.studies.traces.data import builtin, sick
from claimbench.studies.traces.data.pairs import ROLES, Pair
from claimbench.support import suite

# In SICK's layout, but not its sentences.
ACTIVE, PASSIVE = "A heron is eyeing a newt", "A newt is being eyed by a heron"
HEADER = "pair_ID\tsentence_A\tsentence_B\tentailment_label\n"
CORPUS = f'{HEADER}1\t"A moth is asleep\tA moth is awake\tNEUTRAL\n7\t{PASSIVE}\t{ACTIVE}\tENTAILMENT\n'
EXPECTED = (
    Pair(ACTIVE, PASSIVE, "verb", (11, 17), (16, 20), "#0"),
    Pair(ACTIVE, PASSIVE, "subject", (2, 7), (26, 31), "#1"),
)


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


ARCHIVE = zipped({"readme.txt": "About", "SICK.txt": CORPUS})


@pytest.fixture(autouse=True)
def never_the_real_url(monkeypatch):
    monkeypatch.setattr(sick, "URL", "unset://SICK.zip")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty data folder, with the index replaced by one of CORPUS."""
    targets = [["verb", [11, 17], [16, 20], 0], ["subject", [2, 7], [26, 31], 1]]
    entry = {"id": "7", "a": "B", "hash": sick.fingerprint(ACTIVE, PASSIVE), "targets": targets}
    (tmp_path / "sick-pas.jsonl").write_text(f'{{"dropped": {{"repeated pair": 2}}}}\n{json.dumps(entry)}\n')
    monkeypatch.setattr(sick, "FIXTURES", tmp_path)
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        if self.server.status is None:
            self.server.finished.wait()
            return
        self.send_response(self.server.status)
        self.end_headers()
        self.wfile.write(self.server.body)

    def do_HEAD(self):
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status, server.body, server.finished = 0, 200, ARCHIVE, threading.Event()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(sick, "URL", f"http://127.0.0.1:{server.server_port}/SICK.zip?download=1")
        monkeypatch.setattr(sick, "SHA256", hashlib.sha256(ARCHIVE).hexdigest())
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.finished.set()
        server.shutdown()


@pytest.mark.parametrize(
    "text",
    [
        CORPUS,
        CORPUS.replace("\n", "\r\n"),
        "\ufeff" + CORPUS,
        CORPUS.replace("\t", " \t ").replace(" is ", "  is\u00a0"),
        "\n" + CORPUS.replace("\n", "\n\n"),
        f"sentence_B\tpair_ID\tsentence_A\r\n{ACTIVE}\t7\t{PASSIVE}",
    ],
    ids=["clean", "crlf", "bom", "stray-spaces", "blank-lines", "other-columns"],
)
def test_copies_that_differ_in_form_give_the_same_pairs(folder, text):
    (folder / "SICK.txt").write_bytes(text.encode())
    pairs = builtin.load("sick-pas", data_dir=folder)
    assert (pairs.items, pairs.alternation, pairs.dropped) == (EXPECTED, "passive", {"repeated pair": 2})


@pytest.mark.parametrize("member", ["SICK.txt", "SICK/SICK.txt"])
def test_a_zip_in_the_folder_is_read_as_it_is(folder, member):
    (folder / "SICK.zip").write_bytes(zipped({member: CORPUS}))
    assert builtin.load("sick-pas", data_dir=folder).items == EXPECTED
    assert [path.name for path in folder.iterdir()] == ["SICK.zip"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("SICK.txt", CORPUS.replace("A heron", "The heron").encode(), "sentences of pair 7 differ"),
        ("SICK.txt", f"{HEADER}7\t{ACTIVE}\t{PASSIVE}\n".encode(), "sentences of pair 7 differ"),
        ("SICK.txt", CORPUS[:-50].encode(), "no pair 7"),
        ("SICK.txt", CORPUS.replace("\t", ",").encode(), "split at tabs, has no column pair_ID"),
        ("SICK.txt", b"", "no column pair_ID"),
        ("SICK.txt", CORPUS.encode("utf-16"), "UTF-8"),
        ("SICK.zip", b"<html>", "not a zip file"),
        ("SICK.zip", zipped({"readme.txt": ""}), "holds no SICK.txt"),
    ],
    ids=["edited", "swapped", "cut-short", "commas", "empty", "utf-16", "not-a-zip", "other-zip"],
)
def test_another_file_is_refused_and_kept(folder, name, content, message):
    (folder / name).write_bytes(content)
    with pytest.raises(InputError, match=message) as raised:
        builtin.load("sick-pas", data_dir=folder)
    assert not isinstance(raised.value, Unavailable)
    assert (folder / name).read_bytes() == content


def test_the_file_given_for_its_folder(folder):
    (folder / "SICK.txt").write_text(CORPUS)
    with pytest.raises(InputError, match="names the folder"):
        builtin.load("sick-pas", data_dir=folder / "SICK.txt")


@pytest.mark.usefixtures("own_cache")
def test_concurrent_callers_download_once_into_the_cache(folder, server):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: builtin.load("sick-pas").items, range(4))) == [EXPECTED] * 4
    assert builtin.load("sick-pas").items == EXPECTED
    assert server.requests == 1
    assert (suite.cache_folder() / "data" / "SICK.zip").read_bytes() == ARCHIVE


@pytest.mark.parametrize(
    ("status", "body", "cause"), [(503, b"", "503"), (200, ARCHIVE[:-1], "SHA-256"), (None, b"", "Timeout")]
)
def test_a_failed_download_says_where_the_file_goes(folder, server, monkeypatch, status, body, cause):
    server.status, server.body = status, body
    monkeypatch.setattr(downloading, "BACKOFF_SECONDS", 0)
    if status is None:
        monkeypatch.setattr(downloading, "PAUSE_SECONDS", 0.3)
    with pytest.raises(Unavailable, match=cause) as raised:
        builtin.load("sick-pas", data_dir=folder)
    assert f"put SICK.zip or SICK.txt in {folder}" in str(raised.value)
    assert server.requests <= 1 + downloading.RETRIES
    assert {path.name for path in folder.iterdir()} <= {downloading.LOCK}


@pytest.mark.parametrize("name", ["sick-pas", "sick-neg"])
def test_the_shipped_index_holds_no_text(name):
    _, *entries = map(json.loads, sick.index_path(name).read_text().splitlines())
    assert len({entry["hash"] for entry in entries}) == len(entries) > 200
    for entry in entries:
        assert set(entry) == {"id", "a", "hash", "targets"}
        assert entry["id"].isdigit() and entry["a"] in ("A", "B") and int(entry["hash"], 16)
        for role, span_a, span_b, group in entry["targets"]:
            assert role in ROLES and all(type(number) is int for number in (*span_a, *span_b, group))


@pytest.mark.parametrize(("name", "digest"), [("sick-pas", "c0903730ccfe9c08"), ("sick-neg", "2ab7f036b7aab6f5")])
def test_the_real_corpus(real_data, name, digest):
    pairs = builtin.load(name, data_dir=real_data / "sick")
    assert (pairs.digest[:16], pairs.roles) == (digest, ROLES)
    lemma_of = {}
    for pair in pairs.items:
        in_a, in_b = pair.a[slice(*pair.span_a)].lower(), pair.b[slice(*pair.span_b)].lower()
        for text, (start, end) in ((pair.a, pair.span_a), (pair.b, pair.span_b)):
            assert text[start:end].isalpha() and not (text[start - 1 : start] + text[end : end + 1]).strip(" ,.")
        assert in_a == in_b or (name, pair.role) == ("sick-pas", "verb")
        for word in (in_a, in_b):  # a word in two groups would cross a split by lemma
            assert lemma_of.setdefault((pair.role, word), pair.lemma) == pair.lemma
        assert (" by " in pair.b) if name == "sick-pas" else (" not " in pair.b or "n't " in pair.b)
    first = builtin.load(name, size=50, data_dir=real_data / "sick").items
    assert first == pairs.items[: len(first)]
    assert sum(pair.role == "verb" for pair in first) == 50


@pytest.mark.slow
def test_the_three_semeval_files_are_the_corpus(folder, server):
    server.status = 503
    _, *rows = CORPUS.splitlines(keepends=True)
    (folder / "SICK_train.txt").write_text(HEADER + rows[0])
    (folder / "SICK_trial.txt").write_text(HEADER)
    with pytest.raises(Unavailable, match=r"lacks SICK_test_annotated\.txt"):
        builtin.load("sick-pas", data_dir=folder)
    (folder / "SICK_test_annotated.txt").write_text(HEADER + rows[1])
    assert builtin.load("sick-pas", data_dir=folder).items == EXPECTED
