"""A judge on an OpenAI-compatible server, which is a mock on localhost."""

import base64
import io
import json
import math
import pickle
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

import numpy as np
import pytest
from PIL import Image
from sklearn.base import clone
from toys import scene

from structscore.evidence._judge import Judge, open_judge
from structscore.samples._api import identify_images

pytest.importorskip("openai")

IMAGE = scene("red cat")
KEY = "sk-a-very-secret-key"


def tokens(chances):
    top = [{"token": t, "logprob": math.log(p) if p else None} for t, p in chances.items()]
    return 200, {"choices": [{"logprobs": {"content": [{"top_logprobs": top}]}}]}


ANSWER = tokens({"Yes": 0.8, "No": 0.2})
THINKING = tokens({"<think>": 1, "Yes": math.exp(-19), "No": math.exp(-24)})
STANDARD_FIELDS = {"model", "messages", "logprobs", "top_logprobs", "temperature", "max_tokens"}


def refusal(message):
    return 400, {"error": {"message": message, "type": "invalid_request_error"}}


def openai(request, known=STANDARD_FIELDS, most_logprobs=20):
    if unknown := request.keys() - known:
        return refusal(f"Unknown parameter: {min(unknown)!r}.")
    if request["top_logprobs"] > most_logprobs:
        return refusal(f"'top_logprobs' must be less than or equal to {most_logprobs}.")
    return ANSWER


def azure(request):
    return openai(request, most_logprobs=5)


def gpt5(request):
    if "max_tokens" in request:
        return refusal("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    if request.get("reasoning_effort") != "none":
        return refusal("Unsupported parameter: 'logprobs' is not supported with this model.")
    if request.get("max_completion_tokens") == 1:
        return refusal("Could not finish the message. Please try again with higher max_tokens.")
    return openai(request, STANDARD_FIELDS | {"max_completion_tokens", "reasoning_effort"}, 5)


def alibaba(request):
    if request["top_logprobs"] > 5:
        return refusal("Range of top_logprobs should be [0, 5]")
    return THINKING if request.get("enable_thinking", True) else ANSWER


def vllm(request):
    thinks = request.get("chat_template_kwargs", {}).get("enable_thinking", True)
    return THINKING if thinks else ANSWER


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.bodies.append(request)
        server.headers.append(self.headers)
        status, body = server.replies.pop(0) if server.replies else server.respond(request)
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
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        server.bodies, server.headers, server.replies = [], [], []
        server.respond = lambda request: ANSWER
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
        ([THINKING], ValueError, "with '<think>', and with neither yes nor no"),
        ([tokens({"**": 0.999, "Yes": 4e-4, "No": 1e-4})], ValueError, "neither yes nor no"),
        ([(200, "[" * 100_000)], ValueError, "no log prob"),
        ([(400, "[" * 100_000)], ValueError, "HTTP 400"),
        ([(429, "Rate limit exceeded for api_key")] * 3, ConnectionError, "429, a rate limit"),
        ([(500, "The API key store is down")] * 3, ConnectionError, "Try again later"),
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


@pytest.mark.parametrize("respond", [vllm, openai, alibaba, azure, gpt5])
def test_each_kind_of_server_works_and_its_dialect_is_found_once(server, respond):
    server.respond = respond
    assert server.judge(IMAGE, ["A cat?"]) == pytest.approx([math.log(4)])
    server.bodies.clear()
    assert clone(server.judge)(IMAGE, ["A dog?", "A hat?"]) == pytest.approx([math.log(4)] * 2)
    assert len(server.bodies) == 2


def test_a_model_that_always_thinks_is_one_error(server):
    server.respond = lambda request: THINKING
    with pytest.raises(ValueError, match=r"'<think>'.*extra_body") as caught:
        server.judge(IMAGE, ["A cat?", "A dog?"])
    assert str(caught.value).count("<think>") == 1


def test_fields_can_be_added_replaced_and_removed_and_have_their_own_answers(server):
    server.respond = lambda request: tokens({"Yes": 0.5, "No": 0.5}) if "x" in request else ANSWER
    assert server.judge(IMAGE, ["A cat?"]) == pytest.approx([math.log(4)])
    server.judge.set_params(extra_body={"x": {"y": 1}, "top_logprobs": 3, "temperature": None})
    assert server.judge(IMAGE, ["A cat?"]) == pytest.approx([0])
    body = server.bodies[-1]
    assert (body["x"], body["top_logprobs"], "temperature" in body) == ({"y": 1}, 3, False)


def test_the_identity_under_which_answers_were_stored_stays_the_same():
    # Opening a judge makes no connection.
    judge = Judge("m", base_url="http://localhost:8000/v1")
    assert open_judge(judge).identity == "dc66d401631f49d6c948cb0bda37ba33"


@pytest.mark.parametrize(("n_images", "n_questions"), [(1, 7), (6, 1), (3, 3)])
def test_several_requests_are_under_way_and_answers_keep_their_places(
    server, n_images, n_questions
):
    running, most, changed = [], [0], threading.Condition()

    def respond(request):
        with changed:
            running.append(request)
            most[0] = max(most[0], len(running))
            changed.notify_all()
            # The first question about an image goes alone.
            if n_images > 1 or len(server.bodies) > 1:
                changed.wait_for(lambda: most[0] >= 3, timeout=2)
            changed.wait(0.02)
            running.remove(request)
        odds = int(request["messages"][0]["content"][1]["text"].split()[-1])
        return tokens({"Yes": odds / (odds + 1), "No": 1 / (odds + 1)})

    server.respond = respond
    pictures = identify_images([scene("red cat", size=(32, 32 + n)) for n in range(n_images)])
    numbers = np.arange(1, n_images * n_questions + 1).reshape(n_images, -1)
    asked = [(p, list(map(str, row))) for p, row in zip(pictures, numbers, strict=True)]
    judge = open_judge(server.judge.set_params(max_concurrent=3))
    answers = list(judge.backend.run(lambda pair: judge.ask(*pair), asked))
    np.testing.assert_allclose(answers, np.log(numbers), atol=1e-5)
    assert (most[0], len(server.bodies)) == (3, numbers.size)


def test_the_probes_are_48_requests_once_in_a_process_and_a_failure_is_an_error(server):
    server.replies.append((401, "No"))
    with pytest.raises(PermissionError):
        _ = open_judge(server.judge.set_params(cache=False)).trust
    server.bodies.clear()
    trusts = [open_judge(clone(server.judge)).trust for _ in range(2)]
    assert len(server.bodies) == 48
    assert trusts[0] == trusts[1] == pytest.approx((math.log(4), 1, 0))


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
