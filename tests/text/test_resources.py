import hashlib
import json
import os
import runpy
import shutil
import socket
import sys
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import nltk.data
import pytest
import spacy
from forks import in_child
from nltk.downloader import Downloader
from spacy import about
from spacy.cli.download import get_model_filename

from structscore import _once
from structscore.text import ResourceError
from structscore.text.__main__ import main
from structscore.text._resources import (
    WORDNET_LOCK,
    fetch,
    find_pipeline,
    find_wordnet,
    load_wordnet,
    pipelines,
    wordnet,
)

NAME = "zz_core_test_sm"
SERIES = pipelines.spacy_series()
SET_UP = str(Path(__file__).parents[2] / "tools" / "resources.py")

posix = pytest.mark.skipif(os.name != "posix", reason="the stub programs are scripts")


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with HTTPServer(("127.0.0.1", 0), partial(Quiet, directory=tmp_path / "site")) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def machine(tmp_path, monkeypatch, site):
    """A machine with nothing installed, whose publishers are the empty folder ``site``."""
    for folder in ("bin", "site", "site/meta"):
        (tmp_path / folder).mkdir()
    monkeypatch.setenv("STRUCTSCORE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(about, "__compatibility__", f"{site}/versions.json")
    monkeypatch.setattr(about, "__download_url__", site)
    monkeypatch.setattr(Downloader, "DEFAULT_URL", f"{site}/index.xml")
    monkeypatch.setattr(nltk.data, "path", [])
    monkeypatch.setattr(wordnet, "_SYSTEM_FOLDER", tmp_path / "system")
    return tmp_path


def write_zip(path, names):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name in names:
            archive.writestr(name, "published")
    return path.read_bytes()


def publish_pipeline(machine, *extra):
    (machine / "site/versions.json").write_text(json.dumps({"spacy": {SERIES: {NAME: ["1.0"]}}}))
    names = [f"{NAME}/meta.json", f"{NAME}/data/meta.json", f"{NAME}/data/config.cfg", *extra]
    wheel = write_zip(machine / "site" / get_model_filename(NAME, "1.0"), names)
    meta = {"checksum_whl": hashlib.sha256(wheel).hexdigest()}
    (machine / f"site/meta/{NAME}-1.0.json").write_text(json.dumps(meta))


def install_program(machine, name, body):
    path = machine / "bin" / name
    header = f"#!{sys.executable}\nimport sys\nfrom pathlib import Path\nargs = sys.argv[1:]\n"
    path.write_text(header + body)
    path.chmod(0o755)


def cached(machine):
    return [path.name for path in (machine / "cache/language").iterdir() if path.is_dir()]


def test_a_pipeline_is_fetched_once_with_a_notice(machine, caplog):
    publish_pipeline(machine)
    folder = find_pipeline(NAME)
    assert (folder / "config.cfg").read_text() == "published"
    assert f"Fetching {NAME} into {folder}" in caplog.text
    assert cached(machine) == [f"{NAME}-{SERIES}"]
    caplog.clear()
    (machine / "site/versions.json").unlink()
    assert (find_pipeline(NAME), caplog.text) == (folder, "")


@pytest.mark.parametrize(
    ("attribute", "algorithm"), [("sha256_checksum", "sha256"), ("checksum", "md5")]
)
def test_wordnet_from_the_publisher_must_have_its_checksum(machine, site, attribute, algorithm):
    def publish(data):
        checksum = hashlib.new(algorithm, data).hexdigest()
        entry = f'<package id="wordnet" url="{site}/wordnet.zip" {attribute}="{checksum}"/>'
        (machine / "site/index.xml").write_text(f"<data><packages>{entry}</packages></data>")

    file = machine / "site/wordnet.zip"
    archive = write_zip(file, [f"wordnet/{name}" for name in wordnet._DATABASE_FILES])
    publish(b"another archive")
    with pytest.raises(ResourceError, match="does not have its published checksum"):
        find_wordnet()
    publish(archive)
    assert (find_wordnet() / "data.noun").read_text() == "published"


def test_an_installed_wordnet_comes_first(machine):
    (machine / "system").mkdir()
    for name in wordnet._DATABASE_FILES:
        (machine / "system" / name).touch()
    assert find_wordnet() == machine / "system"
    assert not (machine / "cache").exists()


@posix
def test_the_set_up_script_fills_the_cache_from_conda_forge_and_debian(machine, monkeypatch):
    monkeypatch.setattr("sys.argv", [SET_UP, "de_core_news_sm"])
    conda = """
folder = Path(args[args.index("--prefix") + 1], "model")
folder.mkdir(parents=True, exist_ok=True)
(folder / "config.cfg").write_text(" ".join(args))
"""
    install_program(machine, "micromamba", conda)
    install_program(machine, "apt-get", "Path('wordnet-base_3.0_all.deb').touch()")
    install_program(
        machine, "dpkg-deb", "Path(args[2]).mkdir(); Path(args[2], 'data.noun').touch()"
    )
    runpy.run_path(SET_UP, run_name="__main__")
    for name in ("en_core_web_sm", "de_core_news_sm"):
        command = (pipelines.pipeline_folder(name) / "config.cfg").read_text()
        assert command.endswith(f"--channel conda-forge spacy-model-{name}={SERIES}")
    assert [path.name for path in find_wordnet().iterdir()] == ["data.noun"]


@posix
def test_the_set_up_script_leaves_a_failure_to_the_publishers(machine, capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", [SET_UP])
    install_program(machine, "conda", "sys.exit('no route to the channel')")
    runpy.run_path(SET_UP, run_name="__main__")
    assert "did not give en_core_web_sm: no route to the channel" in capsys.readouterr().err
    assert cached(machine) == []


def test_when_a_publisher_fails_the_error_names_the_command(machine, capsys):
    assert main([NAME, "wordnet"]) == 1
    message = capsys.readouterr().err
    assert f"`{sys.executable} -m structscore.text {NAME}`" in message
    assert f"`{sys.executable} -m structscore.text wordnet`" in message
    assert cached(machine) == []


def test_the_command_loads_a_resource_and_prints_where_it_is(machine, capsys, monkeypatch):
    monkeypatch.setattr(_once, "_objects", {})
    publish_pipeline(machine)
    assert main([NAME]) == 1
    assert f"{find_pipeline(NAME)} cannot be loaded" in capsys.readouterr().err
    spacy.blank("en").to_disk(find_pipeline(NAME))
    assert main([NAME]) == 0
    assert capsys.readouterr().out == f"{NAME}: {find_pipeline(NAME)}\n"


def test_a_silent_server_times_out(machine, monkeypatch):
    monkeypatch.setattr(fetch, "NETWORK_TIMEOUT", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/versions.json"
        monkeypatch.setattr(about, "__compatibility__", url)
        with pytest.raises(ResourceError, match="timed out"):
            find_pipeline(NAME)


def test_a_changed_pipeline_is_refused(machine):
    publish_pipeline(machine)
    write_zip(machine / "site" / get_model_filename(NAME, "1.0"), ["meta.json", "config.cfg"])
    with pytest.raises(ResourceError, match="does not have its published checksum"):
        find_pipeline(NAME)
    assert cached(machine) == []


def test_an_archive_cannot_write_outside_its_folder(machine):
    publish_pipeline(machine, "../../escaped")
    find_pipeline(NAME)
    assert list(machine.rglob("escaped")) == []


def test_an_unwritable_cache_names_the_variable(machine):
    (machine / "cache").touch()
    with pytest.raises(ResourceError, match="Set STRUCTSCORE_CACHE"):
        find_pipeline(NAME)


def test_simultaneous_callers_fetch_once(tmp_path):
    calls = []

    def source(scratch):
        calls.append(scratch)
        (scratch / "unpacked").mkdir()
        time.sleep(0.1)
        (scratch / "unpacked/file").write_text("whole")

    def read(_):
        return (fetch.fetch("data", tmp_path / "data", "file", source) / "file").read_text()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(read, range(3))) == ["whole"] * 3
    assert len(calls) == 1


def test_the_real_wordnet():
    reader = load_wordnet()
    with WORDNET_LOCK:
        dog = reader.synset("dog.n.01")
        assert dog.lexname() == "noun.animal"
        assert reader.synset("canine.n.02") in dog.hypernyms()
        assert reader.lemma("large.a.01.large").antonyms()[0].name() == "small"
    assert load_wordnet() is reader


@pytest.mark.parametrize("place", ["cache/language/wordnet-3.0", "nltk/corpora/wordnet", "zip"])
def test_wordnet_is_read_from_a_groups_cache_or_nltks_copy_and_leaves_no_mark(machine, place):
    folder = machine / ("wordnet" if place == "zip" else place)
    folder.mkdir(parents=True)
    for part in ("noun", "verb", "adj", "adv"):
        for name in (f"data.{part}", f"index.{part}", f"{part}.exc"):
            (folder / name).touch()
            (folder / name).chmod(0o664 if place.startswith("cache") else 0o644)
    (folder / "index.noun").write_text("dog n 1 0 1 0 00000000\n")
    (folder / "data.noun").write_text("00000000 05 n 01 dog 0 000 | a pet\n")
    if place == "zip":
        shutil.make_archive(machine / "nltk/corpora/wordnet", "zip", machine, "wordnet")
    nltk.data.path.append(str(machine / "nltk"))
    assert wordnet._read(find_wordnet()).synset("dog.n.01").definition() == "a pet"
    assert nltk.data.path == [str(machine / "nltk")]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_does_not_move_its_parents_place_in_wordnet():
    stream = load_wordnet()._data_file("n").stream
    stream.seek(0)
    assert in_child(lambda: stream.seek(99_999) == 99_999)
    assert stream.read(8).split() == [b"1", b"This"]
