"""Prints the reference of the library from its headers. `./dev docs` runs it.

Every public name needs a comment, and every header a line on threads, or this fails. Declarations
with no blank line between them share one comment. A sentence that starts with "Throws" or "Fails"
goes into the column of errors.
"""
import dataclasses
import pathlib
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator

from clang.cindex import AccessSpecifier, Cursor, CursorKind, Diagnostic, Index

INCLUDE = pathlib.Path(__file__).resolve().parents[1] / "include"
NOT_FOR_USERS = "// For the library's own parts:"

# A header that is in neither list is an error, so that none is forgotten.
CHAPTERS = {
    "Limiters": "limiter keyed_limiter limiter_set decision all_or_nothing receipt sampler gate "
    "claim",
    "Policies": "policy/token_bucket policy/sliding_log policy/fixed_window policy/sliding_window "
    "policy/calendar_quota policy/in_flight policy/any_policy policy/parse_policy policy/policy",
    "Waiting": "throttle demand paced_stream",
    "Redis": "redis/store redis/limiter async_ask redis/sha256",
    "HTTP": "http/limit http/charges http/keys http/verdict http/address http/asio_address "
    "http/beast http/httplib",
    "Arguments, time and errors": "arguments clock error",
}
WITHOUT_PUBLIC_NAMES = (
    r"dripgate|spelling|tls_client|http/(text|limited_handler)|detail/[\w/]+"
)

CLASSES = CursorKind.CLASS_DECL, CursorKind.STRUCT_DECL, CursorKind.CLASS_TEMPLATE
NOT_NAMES = (
    CursorKind.CXX_ACCESS_SPEC_DECL,
    CursorKind.CXX_BASE_SPECIFIER,
    CursorKind.TEMPLATE_TYPE_PARAMETER,
)
REJECTED_BY_TYPE = {
    "text_view": "a null pointer",
    "key_view": "a null pointer",
    "units": "a negative number",
    "time_span": "a NaN",
    "demand": "a [`demand`](#demand) that does not suit",
}

INTRODUCTION = """<!-- Written by ./dev docs from the headers in include/. Edit those. -->
# Library reference

Every public name, with its errors and its thread safety.
`<dripgate/dripgate.hpp>` includes all the limiters and policies.

Any call that allocates may also throw `std::bad_alloc`. "Rejects" means that the call throws
`std::invalid_argument`, with the fix in its message, before it does anything. The parameter types
[`units`](#units), [`text_view`](#text_view), [`key_view`](#key_view) and
[`time_span`](#time_span) take ordinary integers, strings and durations.
"""


@dataclasses.dataclass
class Entry:
    """Declarations that share a comment."""

    cursors: list[Cursor]
    comment: list[str]


class Header:
    def __init__(self, name: str) -> None:
        self.path = INCLUDE / "dripgate" / f"{name}.hpp"
        self.lines = ["", *self.path.read_text().splitlines()]  # numbered from 1, as clang does
        opening = "\n".join(self.lines[1 : self.lines.index("#pragma once")])
        self.about, found, self.threads = re.sub(r"(?m)^// ?", "", opening).partition("Threads: ")
        if not found:
            sys.exit(f"{self.path}: its opening comment needs a line that starts with Threads:")

    def comment_on(self, cursor: Cursor) -> list[str]:
        first = last = first_line(cursor)
        while self.lines[first - 1].lstrip().startswith("///"):
            first -= 1
        above = [re.sub(r"\s*/// ?", "", line, count=1) for line in self.lines[first:last]]
        return above or re.findall(r"[;,]  +// (.*)", self.lines[last])

    def entries(self, cursors: Iterable[Cursor], indent: str, start: int = 1) -> list[Entry]:
        """Of one scope, down to its mark for what is not for users."""
        found: list[Entry] = []
        for cursor in cursors:
            line = first_line(cursor)
            if indent + NOT_FOR_USERS in self.lines[start:line]:
                break
            if comment := self.comment_on(cursor):
                found.append(Entry([cursor], comment))
            elif found and self.lines[line - 1]:
                found[-1].cursors.append(cursor)
            elif not re.search("= (delete|default)", self.lines[line]):
                sys.exit(f"{self.path}:{line}: {cursor.spelling} is public, and needs a comment")
        return found

    def signature(self, cursor: Cursor) -> str:
        """Without its body, its initializers, its attributes and its template parameters."""
        if cursor.kind == CursorKind.ENUM_CONSTANT_DECL:
            return str(cursor.spelling)
        source = "\n".join(self.lines[first_line(cursor) :]).partition(";")[0]
        source = re.sub(r"(?m)^\s*(template <.*>|requires.*)\n", "", source)
        text = " ".join(re.sub(r"\[\[.*?]]|\b(constexpr|inline|friend)\b", "", source).split())
        body = r"(\)( const| &| noexcept)*) (\{|: ).*"
        return re.sub(body, r"\1", text).replace("( ", "(")


def first_line(cursor: Cursor) -> int:
    """A template with `auto` parameters has no start."""
    return int(cursor.extent.start.line or cursor.location.line)


def is_public(cursor: Cursor) -> bool:
    hidden = AccessSpecifier.PRIVATE, AccessSpecifier.PROTECTED
    is_named = cursor.kind.is_declaration() and cursor.kind not in NOT_NAMES
    if cursor.kind == CursorKind.FRIEND_DECL:  # a function is public wherever it stands
        return any(child.kind == CursorKind.FUNCTION_DECL for child in cursor.get_children())
    return bool(is_named and cursor.access_specifier not in hidden)


def top_level(scope: Cursor) -> Iterator[Cursor]:
    for cursor in scope.get_children():
        if cursor.kind == CursorKind.NAMESPACE:
            if cursor.spelling in ("dripgate", "http", "redis"):
                yield from top_level(cursor)
        elif scope.kind == CursorKind.NAMESPACE:
            if cursor.kind not in CLASSES or cursor.is_definition():
                yield cursor


def print_table(header: Header, entries: list[Entry]) -> None:
    rows = []
    for entry in entries:
        signatures = [header.signature(cursor) for cursor in entry.cursors]
        comment = " ".join(entry.comment).removesuffix(".") + "."
        sentences = re.split(r"(?<=\.) (?=Throws|Fails)", comment[0].upper() + comment[1:])
        errors = [each for each in sentences if each.startswith(("Throws", "Fails"))]
        meaning = " ".join(each for each in sentences if each not in errors)
        parameters = " ".join(re.findall(r"\((.*)\)", "\n".join(signatures)))
        words = re.findall(r"\w+", parameters)
        rejected = [what for name, what in REJECTED_BY_TYPE.items() if name in words]
        if rejected and not signatures[0].endswith("= delete"):
            errors.append(f"Rejects {' and '.join(rejected)}.")
        code = "<br>".join(f"`{each}`" for each in signatures)
        is_call = "(" in code and entry.cursors[0].kind != CursorKind.FIELD_DECL
        rows.append([code, meaning, " ".join(errors) or ("None." if is_call else "")])
    columns = 3 if any(row[2] for row in rows) else 2
    for row in [["name", "meaning", "errors"], ["---"] * 3, *rows] if rows else []:
        print("| " + " | ".join(cell.replace("|", "\\|") for cell in row[:columns]) + " |")
    print(end="\n" if rows else "")


def print_header(header: Header, cursors: list[Cursor]) -> None:
    print(f"### `<{header.path.relative_to(INCLUDE)}>`\n")
    print(re.sub(r"(?m)^  (?=\S)", "    ", header.about))
    space = header.path.parent.name if header.path.parent.name in ("http", "redis") else ""
    print(f"**Namespace:** `{'::'.join(filter(None, ['dripgate', space]))}`. ", end="")
    print(f"**Threads:** {header.threads}\n")
    entries = header.entries(cursors, "")
    types = [e for e in entries if e.cursors[0].kind in (*CLASSES, CursorKind.ENUM_DECL)]
    print_table(header, [each for each in entries if each not in types])
    for entry in types:
        cursor = entry.cursors[0]
        space = cursor.semantic_parent.spelling
        print(f"#### `{cursor.spelling if space == 'dripgate' else f'{space}::{cursor.spelling}'}`")
        print("\n" + "\n".join(entry.comment) + "\n")
        for child in cursor.get_children():
            if child.kind == CursorKind.CXX_BASE_SPECIFIER and "detail" not in child.spelling:
                base = re.sub(r".*::|local_|remote_", "", child.spelling)
                print(f"It is also a `{base}`.\n")
        members = filter(is_public, cursor.get_children())
        print_table(header, header.entries(members, "  ", cursor.extent.start.line))


def parse(names: list[str]) -> list[Cursor]:
    builtins = subprocess.check_output(["clang++-19", "-print-resource-dir"], text=True).strip()
    source = "".join(f"#include <dripgate/{name}.hpp>\n" for name in names)
    unit = Index.create().parse(
        "all.cpp", ["-std=c++20", f"-I{INCLUDE}", "-resource-dir", builtins], [("all.cpp", source)]
    )
    for each in unit.diagnostics:
        if each.severity >= Diagnostic.Error:
            sys.exit(str(each))
    return list(top_level(unit.cursor))


def main() -> None:
    names = " ".join(CHAPTERS.values()).split()
    for path in (INCLUDE / "dripgate").rglob("*.hpp"):
        name = path.relative_to(INCLUDE / "dripgate").with_suffix("").as_posix()
        if name not in names and not re.fullmatch(WITHOUT_PUBLIC_NAMES, name):
            sys.exit(f"{path}: give it a place in CHAPTERS")
    cursors = parse(names)
    print(INTRODUCTION)
    for title, members in CHAPTERS.items():
        print(f"## {title}\n")
        for header in map(Header, members.split()):
            own = [each for each in cursors if each.location.file.name == str(header.path)]
            print_header(header, own)


if __name__ == "__main__":
    main()
