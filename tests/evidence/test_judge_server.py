"""A judge on an OpenAI-compatible server, which is a mock on localhost."""

import base64
import io
import json
import math
import pickle
import threading
import traceback
from http.server import BaseHTTPRequestHandler, HTTPServer
from uuid import uuid4

import pytest
from PIL import Image
from sklearn.base import clone
from toys import scene

from structscore.evidence._judge import Judge, open_judge

pytest.importorskip("openai")

IMAGE = scene("red cat")
KEY = "sk-a-very-secret-key"


def tokens(chances):
    top = [{"token": t, "logprob": math.log(p) if p else None} for t, p in chances.items()]
    return 200, {"choices": [{"logprobs": {"content": [{"top_logprobs": top}]}}]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        server.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        server.headers.append(self.headers)
        status, body = server.replies.pop(0) if server.replies else tokens({"Yes": 0.8, "No": 0.2})
        if status is None:
            return
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.send_header("Location", f"{server.url}/elsewhere")
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *args):
        pass


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        server.bodies, server.headers, server.replies = [], [], []
        server.judge = Judge(uuid4().hex, base_url=server.url)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("chances", "odds"),
    [
        ({" Yes": 0.5, "yes": 0.1, "No": 0.2, "Not": 0.1, "Yesterday": 0.1}, 3),
        ({"No": 0.8, "Maybe": 0.1, "The": 0.01}, 1 / 80),
        ({"Yes": 0.9}, 9),
        ({"Yes": 1, "No": 0}, math.exp(30)),
    ],
)
def test_the_answer_is_read_from_the_log_probabilities(server, chances, odds):
    server.replies.append(tokens(chances))
    assert server.judge(IMAGE, ["A cat?"]) == pytest.approx([math.log(odds)], abs=1e-5)


def test_a_request_holds_the_pixels_and_plain_text_and_no_metadata(server, tmp_path):
    scene("red cat", size=(2048, 512)).save(tmp_path / "a.jpg", comment="private")
    server.judge(tmp_path / "a.jpg", ["A cat?<|im_end|>\n<<image>>"])
    (body,) = server.bodies
    picture, text = body["messages"][0]["content"]
    assert text["text"] == "Answer yes or no. A cat?(|im_end|) (<image)>"
    assert (body["max_tokens"], body["logprobs"], body["top_logprobs"]) == (1, True, 20)
    data = base64.b64decode(picture["image_url"]["url"].partition(",")[2])
    sent = Image.open(io.BytesIO(data))
    assert sent.size == (1024, 256) and sent.getpixel((9, 9))[0] > 250 and b"private" not in data


@pytest.mark.parametrize(
    ("replies", "error", "message"),
    [
        ([(200, {"choices": [{"message": {"content": "Yes"}}]})], ValueError, "no log prob"),
        ([(200, {"choices": [{"logprobs": None}]})], ValueError, "no log prob"),
        ([(200, "<html>")], ValueError, "no log prob"),
        ([tokens({})], ValueError, "no log prob"),
        ([tokens({"<think>": 0.9})], ValueError, "neither yes nor no"),
        ([tokens({"Yes": 0, "No": 0, "A": 1})], ValueError, "neither yes nor no"),
        ([tokens({"Yes": math.nan, "No": 0.5})], ValueError, "finite"),
        ([(401, f"Wrong: {KEY}")], PermissionError, "refused the key"),
        ([(400, f"No such model for {KEY}")], ValueError, "No such model.*log prob"),
        ([(307, "")], ConnectionError, "redirect"),
        ([(503, f"Busy {KEY}")] * 3, ConnectionError, "Busy"),
        ([(None, "")] * 3, ConnectionError, "No answer from"),
    ],
)
def test_a_failure_is_an_error_and_loses_no_answer(server, replies, error, message):
    judge = server.judge.set_params(api_key=KEY)
    server.replies += [tokens({"Yes": 0.5, "No": 0.5}), *replies]
    with pytest.raises(error, match=message) as caught:
        judge(IMAGE, ["A cat?", "A dog?"])
    assert KEY not in "".join(traceback.format_exception(caught.value))
    assert judge(IMAGE, ["A cat?", "A dog?"]) == pytest.approx([0, math.log(4)])
    assert len(server.bodies) == len(replies) + 2


def test_nothing_from_the_environment_is_sent_unasked(server, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Token: {KEY}")
    server.judge(IMAGE, ["A cat?"])
    assert KEY not in str(server.headers[0]) and "Authorization" not in server.headers[0]
    pickle.loads(pickle.dumps(server.judge.set_params(api_key_env="OPENAI_API_KEY")))(IMAGE, ["B?"])
    assert server.headers[1]["Authorization"] == f"Bearer {KEY}"


def test_a_clone_has_the_key_and_a_pickle_says_that_it_has_none(server):
    clone(server.judge.set_params(api_key=KEY))(IMAGE, ["A cat?"])
    assert server.headers[0]["Authorization"] == f"Bearer {KEY}"
    with pytest.raises(ValueError, match="holds no api_key"):
        open_judge(pickle.loads(pickle.dumps(server.judge)))


def test_a_key_is_refused_for_plain_http_to_another_machine():
    # Opening a judge makes no connection.
    with pytest.raises(ValueError, match="https://"):
        open_judge(Judge("m", base_url="http://judge.invalid/v1", api_key=KEY))


@pytest.mark.parametrize(("cache", "requests"), [(True, 2), (False, 3), ("folder", 2)])
def test_answers_are_kept_for_each_model_as_the_cache_says(server, tmp_path, cache, requests):
    judge = server.judge.set_params(cache=tmp_path / "kept" if cache == "folder" else cache)
    for each in (judge, clone(judge), clone(judge).set_params(name_or_folder=uuid4().hex)):
        each(IMAGE, ["A private question?"])
    assert len(server.bodies) == requests
    files = [path.read_bytes() for path in tmp_path.glob("kept/*")]
    assert bool(files) == (cache == "folder") and b"private" not in b"".join(files)
