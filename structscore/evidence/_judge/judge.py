"""``Judge``, and opening whatever was passed as ``judge``."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..._pickles import MigratingEstimator
from ..._validation import check_number, check_option
from ...encoders._api import find_checkpoint
from ...samples._api import ImageError, identify_images
from .answers import Answers, FunctionJudge, JudgeBackend
from .prompt import DEFAULT_JUDGE
from .server import HiddenKey, ServerJudge

_PRECISIONS = ("auto", "float32", "bfloat16", "float16", "int8")


class Judge(MigratingEstimator):
    """A vision-language model that answers yes-or-no questions about an image.

    Pass it as ``judge`` to a scorer or a verifier, or call it. It holds parameters only, so
    clones and pickles are small. The weights load on first use, and all judges of one model
    share them.

    A scorer or a verifier first asks its judge 48 probe questions, about the two photographs
    that come with scikit-learn. They show how far it can be trusted and how it leans to yes: an
    excellent judge then decides nearly alone, and a useless one is ignored. A server gets those
    48 requests once in each process, or once for all if ``cache`` is a folder. A local model's
    answers to them are kept in the user's cache folder.

    Parameters
    ----------
    name_or_folder : str or path
        An image-text-to-text model of transformers, as a name on huggingface.co or a folder
        written by ``save_pretrained``. With ``base_url``, the server's name for its model.
        Qwen-VL, InternVL, SmolVLM2 and LLaVA-OneVision need ``pip install 'structscore[judge]'``.
    base_url : str, optional
        The address of an OpenAI-compatible server that gives log probabilities, such as
        "http://localhost:8000/v1". Only with this do images leave the process. It needs
        ``pip install 'structscore[openai]'``.
    api_key : str, optional
        The server's key. Clones keep it, but no repr shows it and no pickle holds it.
    api_key_env : str, optional
        The name of the environment variable that holds the key. Unlike ``api_key``, this
        reaches the workers of ``n_jobs``. With neither, no key is sent.
    extra_body : dict, optional
        Fields to add to each request to the server, such as ``{"reasoning": {"enabled": False}}``.
        They replace the fields of the same name, and a value of None removes a field.
    max_concurrent : int, default=4
        The most requests that are sent to the server at once.
    trust_remote_code : bool, default=False
        Whether to run Python code that comes with a local model, as in transformers.
    device : str, default="auto"
        "cpu", "cuda", "cuda:N" or "mps". "auto" takes CUDA, then MPS, then the CPU.
    precision : {"auto", "float32", "bfloat16", "float16", "int8"}, default="auto"
        "float32" equals plain transformers. "auto" is half precision where the hardware computes
        it faster, and otherwise float32. For the default model it is int8 on x86 CPUs without AMX.
        On a GPU without fast bfloat16, it is float16 only for a model that was saved so, and for
        the default model. "int8" needs a SmolVLM model and an x86 CPU.
    cache : bool or path, default=True
        True keeps answers until the process ends. A folder keeps them for later runs and shares
        them between processes. False keeps them for one call.

    Examples
    --------
    >>> from sklearn.datasets import load_sample_image
    >>> Judge()(load_sample_image("flower.jpg"), ["Is there a flower?", "Is there a dog?"]) > 0
    array([ True, False])
    """

    def __init__(
        self,
        name_or_folder: str | os.PathLike[str] = DEFAULT_JUDGE,
        *,
        base_url: str | None = None,
        api_key: Any = None,
        api_key_env: str | None = None,
        extra_body: Mapping[str, Any] | None = None,
        max_concurrent: int = 4,
        trust_remote_code: bool = False,
        device: str = "auto",
        precision: str = "auto",
        cache: bool | str | os.PathLike[str] = True,
    ) -> None:
        self.name_or_folder = name_or_folder
        self.base_url = base_url
        self.api_key = api_key
        self.api_key_env = api_key_env
        self.extra_body = extra_body
        self.max_concurrent = max_concurrent
        self.trust_remote_code = trust_remote_code
        self.device = device
        self.precision = precision
        self.cache = cache

    def __setattr__(self, name: str, value: Any) -> None:
        # The repr of an enclosing estimator, and a search's results, read parameters directly.
        if name == "api_key" and not (value is None or isinstance(value, HiddenKey)):
            value = HiddenKey(value)
        super().__setattr__(name, value)

    def __call__(self, image: Any, questions: Iterable[str]) -> np.ndarray:
        """Answer questions about one image.

        Parameters
        ----------
        image : path, PIL image, encoded bytes, array or tensor
        questions : sequence of str
            Each to be answered with yes or no, such as "Is there a dog in the image?".

        Returns
        -------
        ndarray of float32, shape (questions,)
            The log odds of yes against no.
        """
        if isinstance(questions, (str, bytes)) or not isinstance(questions, Iterable):
            raise TypeError(f"questions must be a list of str; got {questions!r:.60}.")
        (picture,) = identify_images([image])
        if isinstance(picture, ImageError):
            raise picture
        return open_judge(self).ask(picture, list(questions))

    def _open_backend(self) -> JudgeBackend:
        check_option("precision", self.precision, _PRECISIONS)
        if not isinstance(name := self.name_or_folder, (str, os.PathLike)):
            raise TypeError(f"name_or_folder must be a str or a path; got {name!r:.60}.")
        if not isinstance(self.extra_body, Mapping | None):
            raise TypeError(f"extra_body must be a dict or None; got {self.extra_body!r:.60}.")
        check_number("max_concurrent", self.max_concurrent, 1, integer=True)
        check_option("trust_remote_code", self.trust_remote_code, (True, False))
        if self.base_url is not None:
            return ServerJudge(self)
        if (self.api_key, self.api_key_env, self.extra_body) != (None, None, None):
            raise ValueError(
                "api_key, api_key_env and extra_body are for a server. Pass base_url too."
            )
        from .local import LocalJudge

        checkpoint = find_checkpoint(name).used_by(self, self.trust_remote_code)
        return LocalJudge(checkpoint, self.device, self.precision)


def open_judge(judge: Any) -> Answers:
    """Check a ``judge`` parameter, and put its model behind the cache that it asks for."""
    if isinstance(judge, (str, os.PathLike)):
        judge = Judge(judge)
    if isinstance(judge, Judge):
        return Answers(judge._open_backend(), judge.cache, judge)
    if not callable(judge) or isinstance(judge, type):
        raise TypeError(
            "judge must be a Judge, such as Judge(), a model's name or folder, or a function from "
            f"an image and a list of questions to the log odds of yes; got {judge!r:.60}."
        )
    return Answers(FunctionJudge(judge), False, judge)
