"""How a noun declares its commands.

    commands = Commands("Manage the pets.")

    @commands.verb(arg("name"), flag("--twice", help="it is hungry"))
    def feed(cli: Cli, name: str, twice: bool) -> None:
        '''Feed a pet.'''
        cli.report(cli.call("pet/feed", name=name, twice=twice), f"Fed {name}.")

The function gives the verb its name (less a trailing `_`) and its help, gets the arguments by
name, and may return an exit status.
"""

import argparse
import os
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

Handler = Callable[..., int | None]
Argument = Callable[["argparse._ActionsContainer"], object]
Choices: TypeAlias = "argparse._SubParsersAction[Parser]"

TIERS = ("cheap", "medium", "expensive")


def arg(*names: str, **options: Any) -> Argument:
    """Declare an argument, with what `add_argument` takes."""
    if not names[0].startswith("-"):
        options.setdefault("metavar", names[0].upper())
    return lambda parser: parser.add_argument(*names, **options)


def flag(*names: str, **options: Any) -> Argument:
    return arg(*names, action="store_true", **options)


def one_of(*arguments: Argument, required: bool = False) -> Argument:
    def add(parser: "argparse._ActionsContainer") -> None:
        group = parser.add_mutually_exclusive_group(required=required)
        for argument in arguments:
            argument(group)

    return add


def path(text: str) -> str:
    """An argument's type: a path as the daemon needs it, whose working directory is not ours."""
    if not text:  # An unset shell variable must not stand for the working directory.
        raise argparse.ArgumentTypeError("the path is empty")
    return os.path.realpath(os.path.expanduser(text))


def count(text: str) -> int:
    """An argument's type: a whole number from 1 up."""
    if not (text.isdecimal() and 0 < int(text) < 2**63):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today would have to work for ever.
        super().__init__(allow_abbrev=False, formatter_class=_formatter, **options)


def _formatter(prog: str) -> argparse.HelpFormatter:
    # Left to find the width, argparse imports shutil on every run: a tenth of a one-shot chat.
    columns = os.get_terminal_size(1).columns if os.isatty(1) else 0
    return argparse.HelpFormatter(prog, width=min(columns or 80, 100) - 2)


def add_common_options(parser: argparse.ArgumentParser) -> None:
    # With no defaults, a later level keeps what was given at an earlier one.
    group = parser.add_argument_group("common options", argument_default=argparse.SUPPRESS)
    group.add_argument("-a", "--agent", help="the agent to use, in place of the default")
    group.add_argument("--json", action="store_true", help="print the result as JSON")
    group.add_argument("--yes", action="store_true", help="confirm deleting or spending")


class Commands:
    def __init__(self, summary: str) -> None:
        self._summary = summary
        self._verbs: list[tuple[Handler, tuple[Argument, ...]]] = []
        self._bare: tuple[Handler, tuple[Argument, ...]] | None = None
        self._default: Handler | None = None
        self._implied_by: Callable[[str], bool] | None = None

    def verb(
        self,
        *arguments: Argument,
        default: bool = False,
        implied_by: Callable[[str], bool] | None = None,
    ) -> Callable[[Handler], Handler]:
        """Declare a verb. With `default`, the noun alone runs it, so parameters need defaults.

        So does the noun followed by an option, or by a word that `implied_by` accepts.
        """

        def register(run: Handler) -> Handler:
            self._verbs.append((run, arguments))
            if default:
                self._default, self._implied_by = run, implied_by
            return run

        return register

    def bare(self, *arguments: Argument) -> Callable[[Handler], Handler]:
        """Declare the one command of a noun that has no verbs."""

        def register(run: Handler) -> Handler:
            self._bare = run, arguments
            return run

        return register

    def with_verb(self, words: Sequence[str]) -> Sequence[str]:
        """The words after the noun, with the default verb put in where it was left out."""
        if not (self._default and words) or words[0] in ("-h", "--help"):
            return words
        implied = words[0].startswith("-") or (self._implied_by and self._implied_by(words[0]))
        return [_name(self._default), *words] if implied else words

    def attach(self, nouns: Choices, name: str) -> None:
        if self._bare:
            _add_parser(nouns, name, self._summary, *self._bare)
            return
        noun = _add_parser(nouns, name, self._summary, self._default, ())
        verbs = noun.add_subparsers(title="verbs", metavar="VERB", required=not self._default)
        for run, arguments in self._verbs:
            _add_parser(verbs, _name(run), run.__doc__ or "", run, arguments)


def _name(run: Handler) -> str:
    return run.__name__.rstrip("_")


def _add_parser(
    choices: Choices, name: str, summary: str, run: Handler | None, arguments: tuple[Argument, ...]
) -> Parser:
    parser = choices.add_parser(name, help=summary, description=summary)
    for argument in arguments:
        argument(parser)
    add_common_options(parser)
    parser.set_defaults(run=run)
    return parser
