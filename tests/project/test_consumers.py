"""The library as another project gets it."""
import json
import pathlib
import shutil
import subprocess

from harness import BUILD, ROOT

NO_BOOST = "-DCMAKE_DISABLE_FIND_PACKAGE_Boost=ON"


def run(*command):
    subprocess.run([str(word) for word in command], check=True)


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


def test_find_package_with_gcc(tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "prefix")
    run(tmp_path / "prefix" / "bin" / "dripgate", "--version")
    prefix = f"-DCMAKE_PREFIX_PATH={tmp_path / 'prefix'}"
    assert len(build_and_run(tmp_path / "all", "g++", prefix)) == 4
    assert build_and_run(tmp_path / "core", "g++", prefix, NO_BOOST) == ["use_core", "use_http"]


def test_fetch_content_with_clang(tmp_path):
    origin = tmp_path / "origin"
    shutil.copytree(ROOT, origin, ignore=shutil.ignore_patterns(".git", "build"))
    git = "git", "-C", origin, "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    run(*git, "init", "-q", "-b", "main")
    run(*git, "add", ".")
    run(*git, "commit", "-q", "-m", "A copy")
    compiler = shutil.which("clang++-19") or "clang++"
    assert build_and_run(tmp_path / "core", compiler, f"-DFROM_GIT=file://{origin}", NO_BOOST) == [
        "use_core",
        "use_http",
    ]
