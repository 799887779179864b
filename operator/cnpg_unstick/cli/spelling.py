"""Respells a command line from what kubectl accepts to what click does."""

import re

import click


def as_click_spells_it(words: list[str], group: click.Group) -> list[str]:
    """Options may come before the command, `-o=json` means `-o json`, and a flag may end in =true or =false."""
    options = [p for c in group.commands.values() for p in c.params if isinstance(p, click.Option)]
    valued = {name for option in options if not option.is_flag for name in option.opts}
    flags = {
        name for option in options if option.is_flag and not option.secondary_opts for name in option.opts
    }
    letters = "".join(name[1] for name in valued if len(name) == 2)
    short = re.compile(rf"(-[^-={letters}]*[{letters}])(=?)(.*)", re.DOTALL)  # as in -Aojson

    command: list[str] = []
    rest: list[str] = []
    remaining = iter(words)
    for word in remaining:
        name, _, value = word.partition("=")
        match = short.fullmatch(word)
        if word == "--":
            rest += [word, *remaining]
        elif match and (match[2] or match[3]):
            rest += [match[1], match[3]]
        elif match or word in valued:
            rest.append(word)
            rest += [following] if (following := next(remaining, None)) is not None else []
        elif name in flags and value in ("true", "false"):
            rest += [name] if value == "true" else []
        elif command or word.startswith("-"):
            rest.append(word)
        else:
            command = [word]
    return command + rest
