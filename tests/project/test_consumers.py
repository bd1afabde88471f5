"""The library as another project gets it."""
import json
import os
import pathlib
import re
import shutil
import subprocess

import pytest

from harness import BUILD, ROOT

NO_BOOST = "-DCMAKE_DISABLE_FIND_PACKAGE_Boost=ON"
CLANG = shutil.which("clang++-19") or "clang++"
PARTS = "core", "http", "throttle", "redis"


def run(*command):
    subprocess.run([str(word) for word in command], check=True, timeout=600)


def build_and_run(folder, compiler, *options):
    shutil.copytree(ROOT / "tests" / "consumer", folder)
    run(
        "cmake",
        "-S",
        folder,
        "-B",
        folder / "out",
        "-G",
        "Ninja",
        *options,
        f"-DCMAKE_CXX_COMPILER={compiler}",
        "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
    )
    run("cmake", "--build", folder / "out")
    programs = sorted((folder / "out").glob("use_*"))
    for program in programs:
        run(program)
    for unit in json.loads((folder / "out" / "compile_commands.json").read_text()):
        assert " -W" not in unit["command"] and "_test" not in pathlib.Path(unit["file"]).name
    return [program.name for program in programs]


@pytest.fixture(scope="module", params=["static", "shared"])
def installed(request, tmp_path_factory):
    """`./dev test` builds the shared libraries, which also take the portable path."""
    prefix = tmp_path_factory.mktemp(request.param)
    tree = BUILD if request.param == "static" else BUILD.parent / "portable"
    run("cmake", "--install", tree, "--prefix", prefix)
    assert bool(list(prefix.rglob("libdripgate_core.so"))) == (request.param == "shared")
    return prefix


def test_find_package_with_gcc(installed, tmp_path):
    prefix = f"-DCMAKE_PREFIX_PATH={installed}"
    assert len(build_and_run(tmp_path / "all", "g++", prefix)) == len(PARTS)
    assert build_and_run(tmp_path / "core", "g++", prefix, NO_BOOST) == ["use_core", "use_http"]
    link = subprocess.check_output(["ninja", "-C", tmp_path / "all/out", "-t", "commands"]).decode()
    assert not re.search(r"-o use_redis .*dripgate_throttle", link)
    assert re.search(r"-o use_throttle .*dripgate_throttle", link)


def test_pkg_config_with_clang(installed, tmp_path):
    folder = next(installed.rglob("pkgconfig"))
    environment = {**os.environ, "PKG_CONFIG_PATH": folder}

    def flags(package):
        command = ["pkg-config", "--cflags", "--libs", package]
        return subprocess.check_output(command, env=environment, text=True).split()

    for part in PARTS:
        source, program = ROOT / "tests" / "consumer" / f"use_{part}.cpp", tmp_path / part
        rpath = f"-Wl,-rpath,{folder.parent}"
        run(CLANG, "-std=c++20", source, "-o", program, rpath, *flags(f"dripgate-{part}"))
        run(program)
        assert f"-ldripgate_{part}" in flags("dripgate")
    assert "-ldripgate_throttle" not in flags("dripgate-redis")


def test_linked_by_hand_without_any_flag(tmp_path):
    libraries = [BUILD / "src" / f"libdripgate_{part}.a" for part in ("throttle", "core")]
    source = ROOT / "tests" / "consumer" / "use_throttle.cpp"
    run("g++", "-std=c++20", "-I", ROOT / "include", source, *libraries, "-o", tmp_path / "use")
    run(tmp_path / "use")


def test_the_installed_program_runs(tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path, "--component", "program")
    run(tmp_path / "bin" / "dripgate", "--version")


def test_fetch_content_with_clang(tmp_path):
    origin = tmp_path / "origin"
    shutil.copytree(ROOT, origin, ignore=shutil.ignore_patterns(".git", "build"))
    git = "git", "-C", origin, "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    run(*git, "init", "-q", "-b", "main")
    run(*git, "add", ".")
    run(*git, "commit", "-q", "-m", "A copy")
    assert build_and_run(tmp_path / "core", CLANG, f"-DFROM_GIT=file://{origin}", NO_BOOST) == [
        "use_core",
        "use_http",
    ]
