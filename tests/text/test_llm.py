import hashlib
import json
import logging
import pickle
import socket
import sys
import threading
import time
import traceback
from contextlib import nullcontext
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from structscore.text import LLMParser, Segmenter
from structscore.text._llm import cache, prompt

KEY = "sk-test-0123456789"
CAPTIONS = ["a red cube", "a blue ball", "a green cone"]


def completion(content, finish_reason="stop"):
    choice = {"message": {"content": content}, "finish_reason": finish_reason}
    return 200, json.dumps({"choices": [choice]}), {}


def graph_of(caption, *extra):
    _, *attributes, name = caption.split()
    return json.dumps({"objects": [{"id": 1, "name": name, "attributes": [*attributes, *extra]}]})


class Handler(BaseHTTPRequestHandler):
    """Gives the server's scripted replies in turn, and after those the right answer."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        caption = body["messages"][-1]["content"].removeprefix("Caption: ")
        self.server.requests.append((self.path, self.headers["Authorization"], body))
        reply = self.server.script.pop(0) if self.server.script else None
        status, text, headers = (reply() if callable(reply) else reply) or completion(
            graph_of(caption)
        )
        self.send_response(status)
        for name, value in {"Content-Length": len(text), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Authorization"], None))
        self.send_error(404)

    def log_message(self, *args):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as stub:
        stub.requests, stub.script = [], []
        stub.url = f"http://127.0.0.1:{stub.server_port}/v1"
        stub.handle_error = lambda *args: None  # A client that timed out has hung up.
        threading.Thread(target=stub.serve_forever, args=(0.01,), daemon=True).start()
        yield stub
        stub.shutdown()


@pytest.fixture
def waits(monkeypatch):
    """Record the pauses between attempts, in place of making them."""
    monkeypatch.setattr(time, "sleep", (seconds := []).append)
    return seconds


@pytest.fixture
def parser(server, tmp_path, monkeypatch, waits):
    monkeypatch.setenv("STUB_KEY", KEY)
    return LLMParser(
        "stub", base_url=server.url, api_key_env="STUB_KEY", cache=tmp_path, max_concurrent=1
    )


def names(parser, captions=CAPTIONS):
    return [graph.objects[0].name for graph in parser.parse(captions)]


def test_the_request(parser, server):
    assert names(parser, ["a red cube", "A red  Cube"]) == ["cube", "cube"]
    [(path, authorization, body)] = server.requests
    assert (path, authorization) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert body.pop("messages")[-1] == {"role": "user", "content": "Caption: a red cube"}
    assert body == {"model": "stub", "temperature": 0, "max_tokens": 1024, "stream": False}


def test_one_answer_serves_every_granularity(parser, server):
    caption = "A  Big red cube"
    [fine], [coarse] = (
        Segmenter(g, parser=parser).transform([caption]) for g in ("fine", "coarse")
    )
    assert list(fine) == ["cube", "red cube", "big cube", caption]
    assert list(coarse) == [caption]
    assert fine.objects[0].modifiers[0].span == (3, 6)
    assert len(server.requests) == 1


def test_a_search_leaves_the_users_parser_alone(parser, server):
    def count(segmenter, X, y=None):
        return len(segmenter.transform(X)[0])

    grid = {"granularity": ["coarse", "fine"], "parser__model": ["one", "two"]}
    search = GridSearchCV(Segmenter(parser=parser), grid, scoring=count, cv=3).fit(CAPTIONS)
    assert search.best_params_["granularity"] == "fine"
    assert sorted(body["model"] for *_, body in server.requests) == ["one"] * 3 + ["two"] * 3
    assert parser.model == "stub"


def test_the_key_is_read_at_call_time_and_only_if_named(parser, server, monkeypatch):
    copy = pickle.loads(pickle.dumps(clone(parser)))
    monkeypatch.setenv("STUB_KEY", "another-key\n")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    copy.parse(CAPTIONS[:1])
    copy.set_params(api_key_env=None).parse(CAPTIONS[1:2])
    assert [request[1] for request in server.requests] == ["Bearer another-key", None]


def test_the_key_is_kept_nowhere(parser, server, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    server.script = [completion(f"{graph_of(CAPTIONS[0])} {KEY}")]
    parser.parse(CAPTIONS[:1])
    [file] = tmp_path.glob("*/*")
    assert KEY not in file.read_text() + repr(parser) + caplog.text + str(pickle.dumps(parser))


@pytest.mark.parametrize(
    ("status", "body", "error", "message", "attempts"),
    [
        (401, f"Wrong: {KEY[:-2]}**", PermissionError, "refused the key. As api_key_env", 1),
        (400, f"API key not valid: {KEY}", PermissionError, "refused the key", 1),
        (404, f"no such model for {KEY}", ValueError, "no such model.*base_url.*a blue ball", 1),
        (503, f"busy, {KEY}", ConnectionError, "HTTP 503: .busy", 5),
        (200, f"<p>{KEY}", ValueError, "no chat completion. Check base_url", 1),
        (302, "", ConnectionError, "redirect, which is not followed", 1),
        (307, "", ConnectionError, "redirect, which is not followed", 1),
    ],
)
def test_an_error_stops_the_run_and_keeps_what_was_paid_for(
    parser, server, status, body, error, message, attempts
):
    server.script = [None, *[(status, body, {"Location": f"{server.url}/moved"})] * attempts]
    with pytest.raises(error, match=message) as caught:
        parser.parse(CAPTIONS)
    assert KEY[:-2] not in "".join(traceback.format_exception(caught.value))
    assert len(server.requests) == 1 + attempts
    assert names(parser) == ["cube", "ball", "cone"]
    assert len(server.requests) == 3 + attempts


@pytest.mark.parametrize(
    ("key", "message"), [("", "is not set"), (f"{KEY}\n{KEY}", "holds spaces")]
)
def test_an_unusable_key_matters_only_for_new_captions(parser, server, monkeypatch, key, message):
    parser.parse(CAPTIONS[:1])
    monkeypatch.setenv("STUB_KEY", key)
    assert names(parser, CAPTIONS[:1]) == ["cube"]
    with pytest.raises(ValueError, match=f"STUB_KEY {message}"):
        parser.parse(CAPTIONS)
    assert len(server.requests) == 1


def test_an_unreachable_server(parser):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        parser.set_params(base_url=f"http://127.0.0.1:{deaf.getsockname()[1]}", timeout=0.2)
        with pytest.raises(ConnectionError, match="Check that the server is running"):
            parser.parse(CAPTIONS)


def test_a_slow_server_times_out(parser, server):
    server.script = [lambda: threading.Event().wait(0.5)]
    with pytest.raises(ConnectionError, match=r"timed out.*the timeout"):
        parser.set_params(timeout=0.05, max_retries=0).parse(CAPTIONS)


def test_a_broken_reply_and_rate_limits_are_retried_after_the_wait_asked_for(parser, server, waits):
    geminis = json.dumps([{"error": {"details": [{"retryDelay": "37s"}]}}], indent=1)
    server.script = [
        (200, "{", {"Content-Length": 99}),
        (429, "", {"Retry-After": "9"}),
        (429, geminis, {}),
    ]
    assert names(parser, CAPTIONS[:1]) == ["cube"]
    assert waits[-2:] == pytest.approx([9, 37], abs=3)


def test_without_the_openai_package_only_new_captions_are_an_error(parser, monkeypatch):
    parser.parse(CAPTIONS[:1])
    monkeypatch.setitem(sys.modules, "openai", None)
    assert names(parser, CAPTIONS[:1]) == ["cube"]
    with pytest.raises(ImportError, match=r"structscore\[openai\]"):
        parser.parse(CAPTIONS)


def test_temperature_and_the_token_limit_can_be_set_renamed_or_dropped(parser, server):
    for params in (
        {"temperature": 0.5, "max_tokens": None},
        {"temperature": None, "max_tokens": 99, "max_tokens_field": "max_completion_tokens"},
    ):
        parser.set_params(**params).parse(CAPTIONS[:1])
    usual = ("model", "messages", "stream")
    sent = [{k: v for k, v in body.items() if k not in usual} for *_, body in server.requests]
    assert sent == [{"temperature": 0.5}, {"max_completion_tokens": 99}]


def test_a_pickle_and_an_answer_of_the_first_release_still_work(parser, server, tmp_path):
    key = json.dumps(
        [1, f"{server.url}/chat/completions", "stub", prompt.messages_for(CAPTIONS[0])]
    )
    digest = hashlib.sha256(key.encode()).hexdigest()
    (tmp_path / digest[:2]).mkdir()
    entry = {"format": 1, "text": graph_of(CAPTIONS[0]), "cut_at": None}
    (tmp_path / digest[:2] / f"{digest[2:]}.json").write_text(json.dumps(entry))
    del parser.temperature, parser.max_tokens_field
    assert names(clone(pickle.loads(pickle.dumps(parser)))) == ["cube", "ball", "cone"]
    assert [(b["temperature"], b["max_tokens"]) for *_, b in server.requests] == [(0, 1024)] * 2


def test_a_long_pause_is_an_error(parser, server):
    server.script = [(429, "", {"Retry-After": formatdate(time.time() + 3650, usegmt=True)})]
    with pytest.raises(ConnectionError, match=r"HTTP 429.*Try again later"):
        parser.parse(CAPTIONS)
    assert len(server.requests) == 1


def test_requests_overlap(parser, server):
    together = threading.Barrier(3, timeout=10)

    def wait_for_the_others():
        together.wait()

    server.script = [wait_for_the_others] * 3
    assert names(parser.set_params(max_concurrent=3)) == ["cube", "ball", "cone"]
    assert not together.broken


def test_bad_answers_give_one_counted_warning(parser, server):
    withheld = (200, '{"choices": []}', {})
    server.script = [completion(graph_of(CAPTIONS[0], "shiny")), completion(None), withheld]
    with pytest.warns(UserWarning, match="Of 3 .* 1 needed repair and 2 fell back") as caught:
        segments = Segmenter(parser=parser).transform(CAPTIONS)
    assert len(caught) == 1
    assert "1 came back without a message" in str(caught[0].message)
    assert [(item.name, item.attributes) for item in segments[0].objects] == [("cube", ("red",))]
    assert segments[1:] == Segmenter().transform(CAPTIONS[1:])
    with pytest.warns(UserWarning, match="1 needed repair and 1 fell back"):
        parser.parse(CAPTIONS)
    assert len(server.requests) == 4


@pytest.mark.parametrize(("first", "second"), [(1024, 2048), (1024, None), (None, 2048)])
def test_more_tokens_ask_again_only_for_what_was_cut(parser, server, first, second):
    server.script = [completion('{"objects": [', "length")]
    for _ in range(2):
        with pytest.warns(UserWarning, match="1 ran out of tokens: raise max_tokens"):
            parser.set_params(max_tokens=first).parse(CAPTIONS)
    parser.set_params(max_tokens=second).parse(CAPTIONS)
    assert len(server.requests) == 4


@pytest.mark.parametrize("change", ["nothing", "model", "url", "prompt", "format", "damage", "off"])
def test_what_makes_the_cache_miss(parser, server, tmp_path, monkeypatch, change):
    parser.parse(CAPTIONS[:1])
    {
        "nothing": lambda: parser.set_params(base_url=f"{server.url}/", timeout=5),
        "model": lambda: parser.set_params(model="other"),
        "url": lambda: parser.set_params(base_url=f"{server.url}beta"),
        "prompt": lambda: monkeypatch.setattr(prompt, "_INSTRUCTIONS", "Parse."),
        "format": lambda: monkeypatch.setattr(cache, "FORMAT", 2),
        "damage": lambda: next(tmp_path.glob("*/*")).write_text('{"format": 1, "te'),
        "off": lambda: parser.set_params(cache=False),
    }[change]()
    assert names(parser, CAPTIONS[:1]) == ["cube"]
    assert len(server.requests) == (1 if change == "nothing" else 2)


def test_by_default_answers_stay_in_memory(server, tmp_path, monkeypatch):
    monkeypatch.setenv("STRUCTSCORE_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "_in_memory", {}, raising=False)
    for _ in range(2):
        assert names(LLMParser("stub", base_url=server.url)) == ["cube", "ball", "cone"]
    assert (len(server.requests), list(tmp_path.iterdir())) == (3, [])


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no file modes")
def test_stored_answers_are_the_owners_alone(parser, server, tmp_path, monkeypatch):
    folder = tmp_path / "llm"
    parser.set_params(cache=folder).parse(CAPTIONS)
    assert {path.stat().st_mode & 0o077 for path in (folder, *folder.rglob("*"))} == {0}
    for shard in folder.iterdir():
        shard.chmod(0o755)
    monkeypatch.setenv("STRUCTSCORE_CACHE", str(tmp_path))
    assert names(parser.set_params(cache=True)) == ["cube", "ball", "cone"]
    assert len(server.requests) == 3
    assert {shard.stat().st_mode & 0o077 for shard in folder.iterdir()} == {0}


@pytest.mark.parametrize(
    ("base_url", "is_refused"),
    [
        ("http://models.invalid/v1", True),
        ("HTTP://localhost.invalid/v1", True),
        ("http://192.0.2.1:8000/v1", True),
        ("https://models.invalid/v1", False),
        ("http://localhost:8000/v1", False),
        ("http://127.0.0.2/v1", False),
        ("http://[::1]:8000/v1", False),
    ],
)
def test_a_key_goes_to_another_machine_only_over_https(base_url, is_refused):
    # Fitting checks the parameters, and connects to nothing.
    Segmenter(parser=LLMParser("stub", base_url=base_url)).fit(CAPTIONS)
    keyed = Segmenter(parser=LLMParser("stub", base_url=base_url, api_key_env="STUB_KEY"))
    with pytest.raises(ValueError, match="must start with https") if is_refused else nullcontext():
        keyed.fit(CAPTIONS)


def test_an_unwritable_cache_costs_no_request(parser, server, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match="Cannot store the model's answers"):
        parser.set_params(cache=tmp_path / "file").parse(CAPTIONS)
    assert server.requests == []


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("model", ""),
        ("base_url", None),
        ("base_url", "localhost:8000"),
        ("base_url", f"http://user:{KEY}@localhost/v1"),
        ("base_url", f"http://localhost/v1?key={KEY}"),
        ("api_key_env", KEY),
        ("cache", None),
        ("fallback", None),
        ("temperature", -1),
        ("max_tokens", 0),
        ("max_tokens_field", "limit"),
        ("timeout", None),
        ("max_retries", -1),
        ("max_concurrent", 0),
    ],
)
def test_bad_parameters(parser, name, value):
    with pytest.raises((TypeError, ValueError), match=f"{name} must") as caught:
        Segmenter(parser=parser.set_params(**{name: value})).fit(CAPTIONS)
    assert KEY not in str(caught.value)
