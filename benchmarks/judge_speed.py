"""The judge's time for one image with 20 questions, beside plain transformers asked one at a time.

Both get the same weights, prompts and pixels: one square, without tiles. They take turns, with
the weights loaded and a new image in each turn; transformers, which takes minutes, has only the
first. A scorer gives its judge many images at once, as the rows "in a batch" do. The last columns
show how far the answers move from those in float32.
"""

import argparse
import json
import os
import platform
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
import transformers
from _common import print_row
from PIL import Image

from structscore import Judge
from structscore.evidence._api import open_judge
from structscore.evidence._judge.prompt import prompt_for
from structscore.samples._api import identify_images

QUESTIONS = 20
# Plain transformers has no int8, so that is compared with the fastest precision that it has.
FLOATS = ("float32", "bfloat16", "float16")


def load_questions(data: Path, count: int) -> list[tuple[Path, list[str]]]:
    """Return photographs with odd ids. Each has its five captions, its things and others'."""
    captions, things = defaultdict(list), defaultdict(list)
    for file, field, found in (
        ("statements/captions.jsonl", "caption", captions),
        ("photos/boxes.jsonl", "name", things),
    ):
        for row in map(json.loads, (data / file).read_text(encoding="utf-8").splitlines()):
            found[row["image"]].append(row[field])
    names = sorted({name for found in things.values() for name in found})
    generator, rows = np.random.default_rng(0), []
    for image in [image for image in sorted(captions) if int(Path(image).stem) % 2][:count]:
        asked = [f'Does the image show "{text.strip(" .")}"?' for text in captions[image][:5]]
        nouns = dict.fromkeys([*things[image], *generator.permutation(names)])
        asked += [f"Is there a {noun} in the image?" for noun in nouns]
        rows.append((data / "photos" / "images" / image, asked[:QUESTIONS]))
    return rows


class Plain:
    """The processor and the model, called once for each question."""

    def __init__(self, name: str, precision: str, device: str) -> None:
        self.processor = transformers.AutoProcessor.from_pretrained(name)
        model = transformers.AutoModelForImageTextToText.from_pretrained(name)
        self.model = model.to(device, getattr(torch, precision))
        encode = self.processor.tokenizer.encode
        self.words = [
            [ids[0] for form in forms for s in ("", " ") if len(ids := encode(s + form)) == 1]
            for forms in (("yes", "Yes", "YES"), ("no", "No", "NO"))
        ]

    @torch.no_grad()
    def __call__(self, path: Path, questions: list[str]) -> np.ndarray:
        image, answers = Image.open(path).convert("RGB"), []
        for question in questions:
            content = [{"type": "image"}, {"type": "text", "text": prompt_for(question)}]
            prompt = self.processor.apply_chat_template(
                [{"role": "user", "content": content}], add_generation_prompt=True
            )
            inputs = self.processor(
                images=[image],
                text=prompt,
                return_tensors="pt",
                do_image_splitting=False,
                do_resize=False,
            ).to(device=self.model.device, dtype=self.model.dtype)
            logits = self.model(**inputs, logits_to_keep=1).logits[0, -1].float()
            yes, no = (logits[ids].logsumexp(0) for ids in self.words)
            answers.append(float(yes - no))
        return np.array(answers)


def ask_together(judge: Judge, rows: list[tuple[Path, list[str]]]) -> list[np.ndarray]:
    images, questions = zip(*rows, strict=True)
    answers, asked = open_judge(judge), list(zip(identify_images(images), questions, strict=True))
    return list(answers.backend.run(lambda pair: answers.ask(*pair), asked))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder; see benchmarks/README.md")
    parser.add_argument("--model", default=Judge().name_or_folder, help="a SmolVLM model")
    parser.add_argument("--precision", choices=FLOATS, default="float32", help="of both")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--images", type=int, default=4)
    args = parser.parse_args()

    methods = {f"transformers, {args.precision}": Plain(args.model, args.precision, args.device)}
    for precision in dict.fromkeys([args.precision, "auto", "float32"]):
        judge = Judge(args.model, device=args.device, precision=precision, cache=False)
        methods[f"`Judge`, {precision}"] = judge
    (first, asked), *rows = load_questions(args.data, args.images + 1)
    for method in methods.values():
        method(first, asked[:1])
    times, answers = defaultdict(list), defaultdict(list)
    for image, questions in rows:
        for name, method in methods.items():
            if isinstance(method, Judge) or not times[name]:
                start = time.perf_counter()
                answers[name].append(method(image, questions))
                times[name].append(time.perf_counter() - start)
    for name, judge in list(methods.items())[1:]:
        start = time.perf_counter()
        answers[f"{name}, in a batch"] = ask_together(judge, rows)
        times[f"{name}, in a batch"] = [(time.perf_counter() - start) / len(rows)]

    print(
        f"{args.model} on {args.device}; {torch.get_num_threads()} of {os.cpu_count()} "
        f"{platform.machine()} cores with {torch.backends.cpu.get_cpu_capability()}; "
        f"torch {torch.__version__}; means of {len(rows)} images\n"
    )
    print_row("Method", "Seconds for an image", "Mean change", "Largest change", header=True)
    for name, spent in times.items():
        exact = answers["`Judge`, float32"][: len(answers[name])]
        change = np.abs(np.subtract(answers[name], exact))
        print_row(name, f"{np.mean(spent):.1f}", f"{change.mean():.2f}", f"{change.max():.2f}")


if __name__ == "__main__":
    main()
