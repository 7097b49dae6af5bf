"""The scorer that matches a caption's segments to an image's regions."""

from __future__ import annotations

import copy
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from .._validation import check_number, check_option
from ..encoders import Encoder
from ..encoders._api import DEFAULT_ENCODER, open_embeddings
from ..evidence._api import open_judge
from ..heads._api import (
    AGGREGATIONS,
    Aggregation,
    Head,
    ScoreSettings,
    best_source,
    check_stamp,
    find_head,
    upgrade,
)
from ..regions._api import PUBLISHED_SIZES, Regions, make_boxes
from ..samples._api import Samples
from ._base import BaseScorer
from ._calibration import Calibration
from ._comparison import SegmentComparison


class CropSegmentScorer(BaseScorer):
    """Check what a caption claims against an image's regions, and match its segments to them.

    The score is a weighted mean of the plain similarity and the segments' best matches to crops,
    less two terms. One is the *hubness* of images and captions that match nearly everything. The
    other is a penalty that grows as the image gives less support to the caption's claims, such as
    that an object is there, has a colour, or is left of another. Captions that are plain strings
    are parsed by the default ``Segmenter``.

    With pooled or exact regions, a segment's match is its cosine with its best crop. With patches,
    the default, it is the caption's cosine plus a learned multiple of how far the best crop beats
    the average patch. The head also adds a learned offset for each segment.

    Parameters
    ----------
    encoder : str, path, Encoder or object, default="google/siglip2-base-patch16-224"
        A hub name, a folder, an ``Encoder``, or your own object with ``encode_images`` and
        ``encode_texts``.
    crop_sizes : int, or sequence of int or (width, height)
        The sizes of the crops, as if the image were 224 x 224 pixels. The default is the paper's
        six sizes. With ``[224]``, the only crop is the whole image.
    overlap : bool, default=True
        Whether neighbouring crops overlap by half. The default sizes give 270 crops with overlap,
        and 86 without.
    stride : int or float, optional
        The distance between neighbouring crops, which overrides ``overlap``. An int is in the same
        pixels as ``crop_sizes``, and a float is a fraction of the crop's size.
    regions : {"auto", "patches", "pooled", "exact"}, default="auto"
        How the vectors of an image's parts are computed.

        - "patches" uses the model's own patches, and averages them for each crop. It needs SigLIP,
          CLIP, or your own encoder with ``encode_patches``, and runs the model once.
        - "pooled" runs SigLIP once, and then only its pooling layer for each crop.
        - "exact" runs the model for each crop.
        - "auto" uses patches for a model with a trained head or with your own ``encode_patches``,
          unless ``global_weight`` and ``foil_weight`` are both 0. Otherwise it uses "pooled" if
          the model allows that, and "exact" if not.
    center_crop : bool, default=False
        Cut exact crops from the image's centre square, resized to 224, as the paper does.
        Patches and pooling see what the model does: the whole picture, or CLIP's centre square.
    aggregation : {"mean", "min", "softmin", "assignment"} or callable, default="mean"
        How the segments' best matches are combined. "assignment" is the highest mean for which no
        crop is used twice. A callable gets the best matches as a 1-D array, and returns a number.
    temperature : float, default=0.02
        The ``t`` of "softmin", which is ``-t * log(mean(exp(-s / t)))``. That is near the minimum
        for a small ``t``, and near the mean for a large one.
    global_weight : float, default=0.75
        The weight of the plain similarity, from 0 to 1. The segments' matches get the rest.
    foil_weight : float, default=0.08
        The weight of the penalty for unsupported claims. The penalty is this weight times a doubt
        from 0 to 1. A weight of 0 turns off the claims, and with them the correction for hubness,
        the mean over sentences, and the removal of negated words from the plain similarity.
    detector : str, path or callable, optional
        An object detector whose boxes are counted, such as "facebook/detr-resnet-50": a hub name
        or folder that transformers loads, or a function from a PIL image to the dicts that
        transformers' detection pipeline returns. It runs only where a caption states a count.
    judge : Judge, str, path or callable, optional
        A vision-language model that is asked about each sentence: a `Judge`, a model's name or
        folder, or a function ``judge(image, questions)`` that returns the log odds of yes. It costs
        seconds for each image, and more for each further caption.
    learn : bool, default=False
        Whether ``fit`` trains the head on your true pairs, in the way that the shipped head was
        trained. Use it for another model or another kind of image, with a few hundred images.
    calibrate : bool, default=False
        Whether ``fit`` stores your images and captions as the typical ones, in place of the head's.
        They need not be true pairs. An image or a text that matches many of them scores lower.
    on_error : {"raise", "nan"}, default="raise"
        With "nan", the pairs of an unreadable image score NaN, with one warning.
    n_jobs : int, optional
        How many of joblib's workers share the images. Each loads the model once.

    Attributes
    ----------
    regions_ : {"patches", "pooled", "exact"}
        The method in use.
    boxes_ : ndarray of shape (boxes, 4)
        Left, top, right and bottom in the frame.
    head_ : object or None
        What ``learn=True`` fitted. Its ``weights`` are a dict by name.
    calibration_ : object or None
        The bank: the vectors of at most 10,000 images and as many captions.

    Examples
    --------
    >>> from sklearn.datasets import load_sample_image
    >>> captions = ["a tower to the left of a lake", "a lake to the left of a tower"]
    >>> CropSegmentScorer().similarity([load_sample_image("china.jpg")], captions).argmax().item()
    0
    """

    head_: Head | None
    calibration_: Calibration | None

    def __init__(
        self,
        encoder: Any = DEFAULT_ENCODER,
        *,
        crop_sizes: int | Sequence[int | tuple[int, int]] = PUBLISHED_SIZES,
        overlap: bool = True,
        stride: float | None = None,
        regions: str = "auto",
        center_crop: bool = False,
        aggregation: Aggregation = "mean",
        temperature: float = 0.02,
        global_weight: float = 0.75,
        foil_weight: float = 0.08,
        detector: Any = None,
        judge: Any = None,
        learn: bool = False,
        calibrate: bool = False,
        on_error: str = "raise",
        n_jobs: int | None = None,
    ) -> None:
        self.encoder = encoder
        self.crop_sizes = crop_sizes
        self.overlap = overlap
        self.stride = stride
        self.regions = regions
        self.center_crop = center_crop
        self.aggregation = aggregation
        self.temperature = temperature
        self.global_weight = global_weight
        self.foil_weight = foil_weight
        self.detector = detector
        self.judge = judge
        self.learn = learn
        self.calibrate = calibrate
        self.on_error = on_error
        self.n_jobs = n_jobs

    @classmethod
    def as_published(cls, encoder: Any = DEFAULT_ENCODER, **params: Any) -> CropSegmentScorer:
        """Make the scorer of "Adding simple structure at inference", in float32.

        The centre square is cut into 270 crops, each is encoded, and the score is the mean of
        the segments' best matches. The segments are still this library's, where the paper asks
        a language model for them.

        Parameters
        ----------
        encoder : str, path, Encoder or object, default="google/siglip2-base-patch16-224"
            The model, as for the constructor.
        **params
            Changes, such as ``overlap=False`` for the grid of 86 crops, or ``crop_sizes=[224]``
            for segments without crops.

        Returns
        -------
        CropSegmentScorer
        """
        if isinstance(encoder, (str, os.PathLike)):
            encoder = Encoder(encoder)
        if isinstance(encoder, Encoder):
            encoder = clone(encoder).set_params(precision="float32")
        published: dict[str, Any] = {
            "crop_sizes": PUBLISHED_SIZES,
            "overlap": True,
            "regions": "exact",
            "center_crop": True,
            "aggregation": "mean",
            "global_weight": 0.0,
            "foil_weight": 0.0,
        }
        return cls(encoder, **(published | params))

    def _open(self) -> SegmentComparison:
        boxes = make_boxes(self.crop_sizes, self.overlap, self.stride)
        if not callable(self.aggregation) and self.aggregation not in AGGREGATIONS:
            raise ValueError(
                f"aggregation must be one of {', '.join(map(repr, AGGREGATIONS))} or a callable; "
                f"got {self.aggregation!r}."
            )
        check_number("temperature", self.temperature, 1e-6)
        check_number("global_weight", self.global_weight, 0, 1)
        check_number("foil_weight", self.foil_weight, 0)
        check_option("learn", self.learn, (True, False))
        check_option("calibrate", self.calibrate, (True, False))
        embeddings = open_embeddings(self.encoder)
        # With both weights 0 the score is the paper's, which is of boxes and phrases.
        weights = (self.global_weight, self.foil_weight)
        regions = Regions.choose(
            embeddings,
            boxes,
            self.regions,
            best_source(embeddings.model.known_as) if any(weights) else "pooled",
            center_crop=self.center_crop,
            detector=self.detector,
        )
        judge = None if self.judge is None else open_judge(self.judge)
        head = find_head(embeddings.model.known_as, regions.method)
        settings = ScoreSettings(self.aggregation, self.temperature, *weights)
        return SegmentComparison(regions, head, settings, judge)

    def _open_fitted(self) -> SegmentComparison:
        (head, calibration), source = self._learnt(), getattr(self, "_learnt_from", [None])[0]
        comparison = (self._preferring(source) if head and source else self)._open()
        for name, learnt in (("learn", head), ("calibrate", calibration)):
            if getattr(self, name) and learnt is None:
                raise NotFittedError(
                    f"{name}=True, and this scorer has not been fitted with it. Call "
                    "fit(images, captions) first."
                )
            if learnt is not None and learnt.model is not None:
                check_stamp(learnt.model, comparison.embeddings, "scorer was fitted")
        if head and source not in (None, comparison.regions.method):
            raise ValueError("This scorer's head was fitted with other regions. Fit it again.")
        head = upgrade(head, comparison.head) if head else comparison.head
        return replace(comparison, head=head, calibration=calibration)

    def _learnt(self) -> tuple[Head | None, Calibration | None]:
        """Return what ``fit`` has made and the parameters ask for."""
        return (
            getattr(self, "head_", None) if self.learn else None,
            getattr(self, "calibration_", None) if self.calibrate else None,
        )

    def _fitted_arrays(self) -> dict[str, np.ndarray]:
        head, bank = self._learnt()
        arrays = {f"head {name}": array for name, array in head.arrays().items()} if head else {}
        return arrays | ({"images": bank.images, "captions": bank.captions} if bank else {})

    def _restore(self, arrays: dict[str, np.ndarray], model: str) -> None:
        if "images" in arrays:
            self.calibration_ = Calibration(arrays["images"], arrays["captions"], model)
        if head := {n.removeprefix("head "): a for n, a in arrays.items() if n.startswith("head ")}:
            self.head_ = Head.from_arrays(head, model)

    def _needs_pixels(self) -> bool:
        return self.detector is not None or self.judge is not None

    def _preferring(self, source: str) -> CropSegmentScorer:
        return copy.copy(self).set_params(regions=source) if self.regions == "auto" else self

    def _fit(self, comparison: SegmentComparison, samples: Samples | None) -> None:
        if samples is None and (self.calibrate or self.learn):
            name = "learn" if self.learn else "calibrate"
            raise ValueError(f"{name}=True needs captions as well: call fit(images, captions).")
        self.head_ = self.calibration_ = None
        if self.calibrate and samples:
            self.calibration_ = Calibration.learn(comparison.embeddings, samples)
        if self.learn and samples:
            from ._training.learn import learn_head

            self.head_ = learn_head(comparison, samples)
        self._learnt_from = comparison.sources
        self.regions_ = comparison.regions.method
        self.boxes_ = comparison.regions.boxes
