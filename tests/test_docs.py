"""The manual's links lead somewhere, and its commands are ones that the program takes."""

import re
import shlex
from functools import cache
from pathlib import Path

import pytest
import typer
from markdown_it import MarkdownIt

from skysweep.cli import app

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
DOCS = sorted((ROOT / "docs").glob("*.md"))
PAGES = [README, *DOCS, ROOT / "models" / "starter" / "README.md"]
CALL = re.compile(r"(?:^ *|uv run |exec station |-m |/bin/)skysweep (.+)", re.MULTILINE)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


@cache
def tokens(page):
    blocks = MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def anchors(page):
    """As GitHub makes them from headings."""
    found = tokens(page)
    titles = (found[index + 1].content for index, token in enumerate(found) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    """The file and the anchor of each relative link and picture."""
    for token in tokens(page):
        address = token.attrGet("href") or token.attrGet("src")
        if address and "://" not in address:
            path, _, anchor = address.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def calls(page, kind):
    for token in tokens(page):
        if token.type == kind:
            for line in CALL.findall(token.content.replace("\\\n", " ")):
                yield shlex.split(line, comments=True)


@cache
def program():
    return typer.main.get_command(app)


def command_of(words):
    command = program()
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        command, words = command.commands[words[0]], words[1:]
    return command, words


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    broken = [
        f"{path.name}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert not broken


def test_the_readme_leads_to_every_page():
    assert not set(DOCS) - {path for path, _ in links(README)}


@each_page
def test_commands_in_code_blocks_parse(page):
    for words in calls(page, "fence"):
        command, arguments = command_of(words)
        # The parser alone, since converting the values would look for the files that they name.
        given, left_over, _ = command.make_parser(typer.Context(command)).parse_args(list(arguments))
        assert not left_over, words
        assert not [one.name for one in command.params if one.required and not given.get(one.name)], words


@each_page
def test_commands_in_the_text_have_the_options_named(page):
    for words in calls(page, "code_inline"):
        command, arguments = command_of(words)
        known = {"--help", *(name for one in command.params for name in (*one.opts, *one.secondary_opts))}
        assert {word for word in arguments if word.startswith("--")} <= known, words


@each_page
def test_named_benchmarks_exist(page):
    named = set(re.findall(r"\bbenchmarks\.([a-z]\w*)", page.read_text(encoding="utf-8")))
    assert not named - {path.stem for path in (ROOT / "benchmarks").glob("*.py")}


@pytest.mark.parametrize(
    "line",
    [
        "skysweep sacn CARD --out results",
        "uv run skysweep scan CARD --out results --colours red",
        "skysweep scan CARD",
        "skysweep model list \\\n    everything",
    ],
)
def test_a_wrong_command_is_noticed(line, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"```sh\n{line}\n```\n", encoding="utf-8")
    with pytest.raises(Exception, match=r"sacn|--colours|CARD|everything"):
        test_commands_in_code_blocks_parse(page)
