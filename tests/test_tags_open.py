import hashlib
import json
import re
import runpy
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from claimbench.corpora import downloading
from claimbench.corpora.reading import Reading
from claimbench.errors import InputError, Unavailable
from claimbench.studies.tags.data import open_tags
from claimbench.studies.tags.data.tags_file import read_tags
from claimbench.support import progress, suite

SHIPPED = open_tags.INDEX
BUILDER = runpy.run_path(str(suite.ROOT / "tools" / "build_tags_index.py"))

# In the sources' layouts, but model-written.
PLAY = "gerdracor/tei/reiher.xml"
FILES = {
    PLAY: """<TEI>
<sp who="#a"><speaker>Jörg</speaker><p>Grüß dich.</p></sp>
<sp who="#b"><speaker>Änne</speaker>
  <l>Sieh an. Der Reiher <stage>zeigt hinaus</stage> frißt</l>
  <l>die <emph>Molche</emph>, <pb n="2"/>nicht?</l>
</sp></TEI>
""",
    "PotTS/corpus/source/twitter.sentiment.xml": (
        '<tweet id="5">Moin</tweet>\n<tweet id="7">@Molch_9 &amp; ich m&#246;gen Teiche, ne? #teich</tweet>\n'
    ),
    "GermEval-2018-Data/test.txt": "Der Teich ist leer, |LBR| der Eimer nicht.\tOTHER\n",
    **{f"OPUS-MT-testsets/testsets/{n}.deu": f"Öde hier.\nDas sind {n} Molche, oder?\n" for n in range(20)},
}
ROWS = [
    "id\tcorpus\ttext\tlabel\tclause_type\tspeech_act\tconfirmation_target",
    "tatoeba:0.deu:2\teveryday\tDas sind 0 Molche, oder?\ttag\tdeclarative\tassertion\ttrue",
    "gerdracor:reiher:sp2\tdrama\tDer Reiher frißt die Molche, nicht?\ttag\tdeclarative\tassertion\tbelieves",
    "potts:7\tsocial\t@user & ich mögen Teiche, ne?\ttag\tdeclarative\tassertion\tperceives",
    "germeval2018:test.txt:1\tsocial\tDer Teich ist leer, der Eimer nicht.\tno-tag\t\t\t",
    *(f"tatoeba:{n}.deu:2\teveryday\tDas sind {n} Molche, oder?\ttag\t\t\t" for n in range(1, 20)),
]
LEFT_OUT = ["elsewhere:1\tsocial\tKalt, ja?\ttag\t\t\t", "tatoeba:0.deu:1\teveryday\tÖde hier, ja?\ttag\t\t\t"]


def lay_out(folder, line_end="\n"):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.replace("\n", line_end).encode())


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name != downloading.LOCK)
    return {path.relative_to(folder).as_posix(): path.read_bytes().decode() for path in paths}


def point_at(port):
    lines = map(json.loads, open_tags.INDEX.read_text().splitlines())
    lines = [line | {"url": f"http://127.0.0.1:{port}/{line['path']}"} if "url" in line else line for line in lines]
    open_tags.INDEX.write_text("".join(json.dumps(line) + "\n" for line in lines))


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.heads.append(self.path)
        if self.server.silent:
            self.server.finished.wait()
            return
        self.send_response(200)
        self.end_headers()

    def do_GET(self):
        name = self.path[1:]
        self.server.gets.append(name)
        if self.server.silent:
            self.server.finished.wait()
            return
        status = self.server.status(name) or (200 if name in self.server.files else 404)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(self.server.files.get(name, "").encode())

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """Serves FILES, with the index replaced by the one that the builder makes of them. No test has the real URLs."""
    lay_out(tmp_path / "sources")
    (tmp_path / "all.tsv").write_text("\n".join(ROWS + LEFT_OUT), encoding="utf-8")
    lines = BUILDER["index_lines"](tmp_path / "all.tsv", tmp_path / "sources")
    monkeypatch.setattr(open_tags, "INDEX", tmp_path / "index.jsonl")
    open_tags.INDEX.write_text("".join(json.dumps(line) + "\n" for line in lines))
    monkeypatch.setattr("tenacity.nap.time", SimpleNamespace(sleep=lambda seconds: None))
    monkeypatch.setattr(progress, "stream", None)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Server(("127.0.0.1", 0), Handler) as server:
        server.files, server.heads, server.gets, server.status = dict(FILES), [], [], lambda name: None
        server.silent, server.finished = False, threading.Event()
        point_at(server.server_port)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.finished.set()
        server.shutdown()


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def expected(tmp_path):
    (tmp_path / "kept.tsv").write_text("\n".join(ROWS), encoding="utf-8")
    return read_tags(tmp_path / "kept.tsv", Reading()).items


@pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["lf", "crlf"])
@pytest.mark.parametrize("place", ["tags-open", "."], ids=["own-folder", "clones"])
def test_files_that_are_there_give_the_items_of_the_labelled_file(data, server, expected, place, line_end):
    lay_out(data / place, line_end)
    before = contents(data)
    tags = open_tags.load(data)
    assert (tags.name, tags.items, tags.corpora) == ("tags-open", expected, ("drama", "everyday", "social"))
    assert tags.dropped == {"from a source that is not pinned": 1, "not found in its source as it was labelled": 1}
    assert "model-labelled" in tags.caveat
    assert (contents(data), server.heads, server.gets) == (before, [], [])


@pytest.mark.usefixtures("own_cache")
def test_the_download_asks_for_one_file_at_a_time_and_shows_progress(server, expected, monkeypatch, capsys):
    under_way, crowds = [], []

    def linger(name):
        under_way.append(name)
        time.sleep(0.005)
        crowds.append(len(under_way))
        under_way.remove(name)

    server.status = linger
    monkeypatch.setattr(progress, "EVERY", 0)
    assert open_tags.load(None).items == expected
    assert set(crowds) == {1}
    assert contents(suite.cache_folder() / "data" / "tags-open") == FILES
    said = capsys.readouterr().err
    assert "tags-open: downloading 23 files" in said and " 1/23 " in said and " 23/23 " in said


def test_processes_that_start_together_download_each_file_once(data, server):
    script = (
        "import sys, pathlib; from claimbench.studies.tags.data import open_tags;"
        "open_tags.INDEX, data = map(pathlib.Path, sys.argv[1:]); print(len(open_tags.load(data).items))"
    )

    def wait_for_both(name):
        deadline = time.monotonic() + 15
        while len(server.heads) < 2 and time.monotonic() < deadline:
            time.sleep(0.01)

    server.status = wait_for_both
    command = [sys.executable, "-c", script, open_tags.INDEX, data]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda _: int(subprocess.check_output(command)), range(2))) == [23, 23]
    assert (len(server.heads), sorted(server.gets)) == (2, sorted(FILES))


@pytest.mark.parametrize(("body", "cause"), [("<html>", "another SHA-256"), (None, "HTTP 404")])
def test_a_failed_download_keeps_only_sound_files_and_is_resumed(data, server, expected, body, cause):
    del server.files[PLAY]
    server.files |= {PLAY: body} if body else {}
    with pytest.raises(Unavailable, match=f"{PLAY} .*{cause}"):
        open_tags.load(data)
    kept = contents(data / "tags-open")
    assert kept and PLAY not in kept and kept.items() < FILES.items()

    server.files, server.gets = FILES, []
    assert open_tags.load(data).items == expected
    assert sorted(server.gets) == sorted(FILES.keys() - kept.keys())


def test_a_request_that_fails_once_is_made_again(data, server, expected, monkeypatch):
    monkeypatch.setattr(downloading, "BACKOFF_SECONDS", 0)
    server.status = lambda name: 503 if server.gets.count(name) == 1 else None
    assert open_tags.load(data).items == expected
    assert len(server.gets) == 2 * len(FILES)


def test_a_failure_stops_the_requests_that_are_still_to_come(data, server, monkeypatch):
    monkeypatch.setattr(downloading, "BACKOFF_SECONDS", 0.01)
    server.status = lambda name: 429
    with pytest.raises(Unavailable, match="HTTP 429"):
        open_tags.load(data)
    assert len(set(server.gets)) < 5


def test_without_a_network_it_gives_up_at_once(data, monkeypatch):
    tries, connect = [], socket.socket.connect
    monkeypatch.setattr(socket.socket, "connect", lambda self, address: (tries.append(address), connect(self, address)))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        point_at(closed.getsockname()[1])
        with pytest.raises(Unavailable, match="cannot be reached") as raised:
            open_tags.load(data)
    assert f"put its source files in {data / 'tags-open'}" in str(raised.value)
    assert len(tries) == 1 and not data.exists()


def test_a_silent_server_is_given_up(data, server, monkeypatch):
    server.silent = True
    for limit in ("CONNECT_SECONDS", "PAUSE_SECONDS", "BACKOFF_SECONDS"):
        monkeypatch.setattr(downloading, limit, 0.1)
    with pytest.raises(Unavailable, match="Timeout"):
        open_tags.load(data)
    assert len(server.heads) <= 1 and len(set(server.gets)) < 5


@pytest.mark.parametrize("place", ["tags-open", "."], ids=["own-folder", "clones"])
def test_another_file_is_refused_and_kept(data, server, place):
    path = data / place / PLAY
    path.parent.mkdir(parents=True)
    path.write_text("mine")
    with pytest.raises(InputError, match=r"reiher\.xml is not the file that tags-open indexes") as raised:
        open_tags.load(data)
    assert not isinstance(raised.value, Unavailable)
    assert (list(contents(data).values()), server.heads) == (["mine"], [])


@pytest.mark.parametrize(
    ("file", "message"),
    [(".", "names the folder"), ("tags-open", "cannot be written to"), (f"tags-open/{PLAY}/x", "cannot be read")],
)
def test_a_file_for_a_folder_or_a_folder_for_a_file(data, file, message):
    (data / file).parent.mkdir(parents=True, exist_ok=True)
    (data / file).write_text("mine")
    with pytest.raises(InputError, match=message):
        open_tags.load(data)
    assert (data / file).read_text() == "mine"


def test_offsets_that_give_another_sentence_are_refused(data):
    lay_out(data)
    *lines, last = open_tags.INDEX.read_text().splitlines()
    open_tags.INDEX.write_text("\n".join([*lines, json.dumps(json.loads(last) | {"spans": [[1, 9]]})]))
    with pytest.raises(InputError, match=r"line 47: .*19\.deu has another sentence"):
        open_tags.load(data)


def test_the_shipped_index_holds_no_text():
    header, *lines = map(json.loads, SHIPPED.read_text().splitlines())
    files, entries = [line for line in lines if "url" in line], [line for line in lines if "url" not in line]
    assert set(header) == {"dropped"}
    assert len({entry["hash"] for entry in entries}) == len(entries) >= 1000
    assert {entry["file"] for entry in entries} == set(range(len(files)))
    for file in files:
        assert set(file) == {"path", "url", "sha256"}
        assert len(bytes.fromhex(file["sha256"])) == hashlib.sha256().digest_size
        pinned = re.fullmatch(
            r"https://raw\.githubusercontent\.com/[\w-]+/([\w-]+)/[0-9a-f]{40}(/[\w./-]+)", file["url"]
        )
        assert file["path"] == pinned[1] + pinned[2] and ".." not in file["path"]
    for entry in entries:
        assert set(entry) <= {"file", "spans", "hash", *open_tags.LABELS} and re.fullmatch(
            "[0-9a-f]{12}", entry["hash"]
        )
        assert all(0 <= start < end for start, end in entry["spans"])
    values = {entry[name] for entry in entries for name in open_tags.LABELS if name in entry}
    assert len(values) < 30 and all(re.fullmatch("[a-z-]+", value) for value in values)


def test_the_real_files(real_data, monkeypatch):
    if not (real_data / "tags-open").is_dir():
        pytest.skip(
            f"needs the source files of tags-open in {real_data / 'tags-open'}; docs/reference/data.md gives the layout"
        )
    monkeypatch.setattr(open_tags, "INDEX", SHIPPED)
    monkeypatch.setattr(
        "claimbench.corpora.downloading.download",
        lambda files, *_: files and pytest.skip(f"needs {files[0].path} too"),
    )
    tags = open_tags.load(real_data)
    assert (len(tags.items), tags.digest[:16]) == (1237, "4603c498711839f7")
    labelled, indexed = read_tags(real_data / "german" / "tags.csv", Reading()).items, set(tags.items)
    assert tags.items == tuple(item for item in labelled if item in indexed)
    assert len(tags.items) + sum(tags.dropped.values()) == len(labelled)
