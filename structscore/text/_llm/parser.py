"""The parser that asks a language model for each caption's scene graph."""

from __future__ import annotations

import json
import os
import re
import threading
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from ..._pickles import MigratingEstimator
from ..._progress import progress
from ..._validation import check_number, check_option
from ...samples._api import normalise
from .._graph import SceneGraph
from .._handmade import read_strings
from .._markup import without_markup
from .._offsets import restore_spans
from .._parse import parse
from .._resources import DEFAULT_PIPELINE, load_pipeline
from .cache import Answer, AnswerCache
from .logic import with_logic
from .prompt import messages_for
from .reply import CheckedReply, read_reply
from .server import chat_server, check_base_url


class LLMParser(MigratingEstimator):
    """Parse captions with a language model, as the ``parser`` of a `Segmenter`.

    The model is asked for each caption's scene graph. The Segmenter renders that graph,
    so one answer serves every granularity. This object holds parameters only.
    It needs the openai package: ``pip install 'structscore[openai]'``.

    Parameters
    ----------
    model : str
        The model's name on the server.
    base_url : str
        The address of an OpenAI-compatible server, up to "/chat/completions". Captions are sent
        there and nowhere else; a redirect is an error.
    api_key_env : str, default=None
        The name of the environment variable that holds the key. It is read for each call.
        With None, no key is sent. A key goes to another machine only over "https://".
    cache : bool or path-like, default=True
        With True, answers are kept in this process's memory. A folder keeps them between runs,
        in files that only their owner can read.
    fallback : str or path-like, default="en_core_web_sm"
        The spaCy pipeline that reads denials, guesses and plurals, and parses the captions whose
        answer is unusable.
    temperature : float or None, default=0
        With None it is not sent, as OpenAI's reasoning models require.
    max_tokens : int or None, default=1024
        The longest answer. For a reasoning model this usually includes the reasoning. With None
        it is not sent, and the server's own limit holds.
    max_tokens_field : {"max_tokens", "max_completion_tokens"}, default="max_tokens"
        The name under which `max_tokens` is sent. OpenAI's reasoning models need the second.
    timeout : float, default=60
        Seconds to wait for one attempt.
    max_retries : int, default=4
        Further attempts after a time-out, a failed connection, a rate limit or a server error.
    max_concurrent : int, default=4
        The number of requests in flight at once.

    Examples
    --------
    >>> from structscore import Segmenter
    >>> parser = LLMParser("llama3.2", base_url="http://localhost:11434/v1")
    >>> Segmenter(parser=parser).get_params()["parser__model"]
    'llama3.2'
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str,
        api_key_env: str | None = None,
        cache: bool | str | os.PathLike[str] = True,
        fallback: str | os.PathLike[str] = DEFAULT_PIPELINE,
        temperature: float | None = 0,
        max_tokens: int | None = 1024,
        max_tokens_field: str = "max_tokens",
        timeout: float = 60,
        max_retries: int = 4,
        max_concurrent: int = 4,
    ) -> None:
        self.model = model
        self.base_url = base_url
        self.api_key_env = api_key_env
        self.cache = cache
        self.fallback = fallback
        self.temperature = temperature
        self.max_tokens = max_tokens
        self.max_tokens_field = max_tokens_field
        self.timeout = timeout
        self.max_retries = max_retries
        self.max_concurrent = max_concurrent

    def parse(self, captions: Iterable[str]) -> list[SceneGraph]:
        """Return the scene graph of each caption.

        Parameters
        ----------
        captions : iterable of str
            The captions. Those that differ only in case and spacing cost one request.

        Returns
        -------
        list of SceneGraph
            Every word in a graph has a span in its caption.

        Raises
        ------
        PermissionError
            If the server refuses the key.
        ConnectionError
            If it redirects, or gives no answer within the retries.
        ValueError
            If it rejects the request, as for an unknown model, or gives no chat completion.

        Warns
        -----
        UserWarning
            Once, with counts, if any answers were repaired or replaced by spaCy's parse.
        """
        self._check_params()
        texts = list(map(without_markup, read_strings(captions, "captions")))
        keys = [normalise(text) for text in texts]
        answers = self._answers([key for key in dict.fromkeys(keys) if key])
        readings = {
            key: read_reply(key, answer.text if answer else "") for key, answer in answers.items()
        }
        graphs = dict(zip(keys, parse(keys, load_pipeline(self.fallback)), strict=True))
        for key, (graph, _) in readings.items():
            if graph is not None:
                graphs[key] = with_logic(graph, graphs[key])
        self._warn(answers, readings)
        return [restore_spans(graphs[key], text) for key, text in zip(keys, texts, strict=True)]

    def _check_params(self) -> None:
        if not (isinstance(self.model, str) and self.model.strip()):
            raise ValueError(f"model must be the model's name on the server; got {self.model!r}.")
        self._url()
        name = self.api_key_env
        if not (name is None or (isinstance(name, str) and re.fullmatch(r"\w+", name))):
            raise ValueError(
                "api_key_env must be None or the name of an environment variable, such as "
                "'GEMINI_API_KEY', and never the key itself."
            )
        if not isinstance(self.cache, (bool, str, os.PathLike)) or self.cache == "":
            raise TypeError(f"cache must be True, False or a folder; got {self.cache!r}.")
        if not isinstance(self.fallback, (str, os.PathLike)):
            raise TypeError(
                f"fallback must be a spaCy pipeline's name or folder; got {self.fallback!r}."
            )
        if self.temperature is not None:
            check_number("temperature", self.temperature, 0)
        if self.max_tokens is not None:
            check_number("max_tokens", self.max_tokens, 1, integer=True)
        fields = ("max_tokens", "max_completion_tokens")
        check_option("max_tokens_field", self.max_tokens_field, fields)
        check_number("timeout", self.timeout, 0.001, 86_400)
        check_number("max_retries", self.max_retries, 0, integer=True)
        check_number("max_concurrent", self.max_concurrent, 1, integer=True)

    def _url(self) -> str:
        return check_base_url(self.base_url, sends_key=self.api_key_env is not None)

    @property
    def _token_limit(self) -> int:
        """``max_tokens`` as an `Answer` records it."""
        return int(self.max_tokens or -1)

    def _answers(self, captions: list[str]) -> dict[str, Answer | None]:
        """Return the answer for each caption, from the cache or else from the server."""
        cache = AnswerCache(self.cache, self._url(), self.model, self.temperature)
        answers = {caption: cache.get(caption, self._token_limit) for caption in captions}
        missing = [caption for caption in captions if answers[caption] is None]
        if not missing:
            return answers
        cache.check_writable()
        failed, key = threading.Event(), self.api_key_env and _read_key(self.api_key_env)

        def ask(caption: str) -> None:
            # Each answer is stored as it arrives, and none is asked for after a failure.
            try:
                if not failed.is_set() and (answer := self._ask(complete, caption)):
                    answers[caption] = answer
                    cache.put(caption, answer)
            except Exception:
                failed.set()
                raise

        with (
            chat_server(self._url(), key, float(self.timeout), int(self.max_retries)) as complete,
            progress(len(missing), f"Asking {self.model}", "caption") as bar,
            ThreadPoolExecutor(self.max_concurrent) as pool,
        ):
            for _ in pool.map(ask, missing):
                bar.update(1)
        return answers

    def _ask(self, complete: Callable[..., str], caption: str) -> Answer | None:
        """Return the model's answer, or None if the server withheld it."""
        options = {} if self.temperature is None else {"temperature": float(self.temperature)}
        options |= {self.max_tokens_field: self._token_limit} if self.max_tokens else {}
        try:
            body = complete(
                model=self.model, messages=messages_for(caption), stream=False, **options
            )
        except ValueError as error:
            raise ValueError(
                f"{error} It was asked about {caption[:200]!r}. OpenAI's reasoning models need "
                "temperature=None and max_tokens_field='max_completion_tokens'."
            ) from None
        if '"choices"' not in body:
            raise ValueError(
                f"{self._url()}/chat/completions answered {body!r:.200}, which is no chat "
                "completion. Check base_url, which usually ends in /v1."
            )
        try:
            choice = json.loads(body)["choices"][0]
            text = choice["message"].get("content") or ""
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return None
        cut_at = self._token_limit if choice.get("finish_reason") == "length" else None
        return Answer(text, cut_at) if isinstance(text, str) else None

    def _warn(self, answers: dict[str, Answer | None], readings: dict[str, CheckedReply]) -> None:
        repaired = [caption for caption, reading in readings.items() if reading.repaired]
        unusable = [caption for caption, reading in readings.items() if reading.graph is None]
        if not (repaired or unusable):
            return
        message = (
            f"Of {len(answers)} answers from {self.model!r}, {len(repaired)} needed repair and "
            f"{len(unusable)} fell back to spaCy, such as that for {(unusable or repaired)[0]!r}."
        )
        failed = [answers[caption] for caption in unusable]
        if cut := sum(bool(answer and answer.cut_at) for answer in failed):
            message += f" {cut} ran out of tokens: raise max_tokens."
        if absent := failed.count(None):
            message += f" {absent} came back without a message, as from a content filter."
        if not (cut or absent):
            message += " A larger model may do better."
        warnings.warn(message, UserWarning, stacklevel=3)


def _read_key(api_key_env: str) -> str:
    """Return the key in an environment variable."""
    key = os.environ.get(api_key_env, "").strip()
    if not re.fullmatch(r"[!-~]+", key):
        # Anything but an upper-case name may be the key itself, passed by mistake.
        name = api_key_env if api_key_env.isupper() else "that api_key_env names"
        problem = "holds spaces or characters that no key has" if key else "is not set"
        raise ValueError(
            f"The environment variable {name} {problem}. Set it to your key, or pass "
            "api_key_env=None for a server that needs none."
        )
    return key
