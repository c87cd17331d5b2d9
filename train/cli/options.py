"""Options that several subcommands share."""

import argparse
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter

from recatvton_core.cli.options import add_cut_out, add_worksheet
from recatvton_core.errors import TryOnError
from recatvton_core.terms import CATEGORIES, SCHEMES

from ..fitting.presets import TRAINING_PRESETS
from ..fitting.settings import Settings, read_settings_file
from ..fitting.team import Team

if TYPE_CHECKING:
    from ..data.layouts import Selection


_TYPES = {"string": str, "integer": int, "number": float}


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def team(options: argparse.Namespace) -> Team:
    """This command's processes. It also points `options.device` at this process's own GPU."""
    processes = Team(options.device)
    options.device = processes.device
    return processes


def add_data(parser: argparse.ArgumentParser, split: str, optional: bool = False) -> None:
    parser.add_argument(
        "data", nargs="?" if optional else None, help="a VITON-HD or DressCode folder, a sheet of pairs, or 'drawn'"
    )
    parser.add_argument("--split", choices=("train", "test"), default=split, help=f"default: {split}")
    parser.add_argument(
        "--category", choices=CATEGORIES, help="for a sheet's rows that name none. Other categories are left out"
    )
    parser.add_argument("--limit", type=int, metavar="N", help="only the first N pairs")
    parser.add_argument("--scheme", choices=SCHEMES, default="lip", help="of a sheet's `labels` (default: lip)")
    add_worksheet(parser)
    add_cut_out(parser)


def selection(options: argparse.Namespace) -> "Selection":
    """The pairs that the options ask for."""
    from ..data.layouts import Selection

    return Selection(
        options.data,
        options.split,
        getattr(options, "unpaired", False),
        options.category,
        options.limit,
        options.cut_out,
        options.worksheet,
        options.scheme,
    )


def add_settings(parser: argparse.ArgumentParser, defaults: dict[str, Any] | None = None) -> None:
    """Add a flag for each setting. With `defaults` of its own, a command has no presets and names its start itself."""
    group = parser.add_argument_group(
        "settings", "A flag overrides the file, the file the preset, and the preset the default in [ ]."
    )
    if defaults is None:
        group.add_argument(
            "--preset", choices=TRAINING_PRESETS, help="default: the run's own if it resumes, else the paper's Table 4"
        )
    group.add_argument(
        "--config", type=Path, metavar="FILE", help="TOML or JSON, with the flags' names and underscores"
    )
    for name, schema in TypeAdapter(Settings).json_schema()["properties"].items():
        if defaults is None or name != "init":
            _add_flag(group, name, schema, (defaults or {}).get(name, schema["default"]))


def _add_flag(group: "argparse._ArgumentGroup", name: str, schema: dict[str, Any], default: Any) -> None:
    """The flag for one setting, from its JSON schema."""
    flag, text = "--" + name.replace("_", "-"), schema["description"]
    schema = schema.get("anyOf", [schema])[0]  # the other choice is null
    if schema["type"] == "boolean":
        group.add_argument(flag, action=argparse.BooleanOptionalAction, help=text)
        return
    text += "" if default is None else f" [{default}]"
    if schema["type"] == "array":
        group.add_argument(flag, type=_TYPES[schema["items"]["type"]], nargs="+", help=text)
    else:
        group.add_argument(flag, type=_TYPES[schema["type"]], choices=schema.get("enum"), help=text)


def settings(
    options: argparse.Namespace, resumed: Settings | None = None, defaults: dict[str, Any] | None = None
) -> Settings:
    """The run's settings: flags over the file, over the preset, or else over those that it `resumed` or `defaults`."""
    preset = getattr(options, "preset", None)
    values = dict(defaults or {})
    if preset:
        values = dict(TRAINING_PRESETS[preset])
    elif resumed:
        values = asdict(resumed)
    if options.config:
        values |= read_settings_file(options.config)
    if options.steps and options.epochs:
        raise TryOnError("Give --steps or --epochs, not both.")
    if options.steps:
        values["epochs"] = None
    flags = {setting.name: getattr(options, setting.name) for setting in fields(Settings)}
    return Settings.from_values(values | {name: value for name, value in flags.items() if value is not None})
