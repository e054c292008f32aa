"""From the fields of a record of options to the options of a command.

A command takes a record's options as one parameter, and passes them on:

    def command(output: Output, model: Annotated[Given, Settings.options()], files: Files = None) -> None:
        reconstruct(files, **model).save(output)

The dictionary holds only the options that the user gave, so every default lives in the record alone.
"""

from collections.abc import Callable
from dataclasses import MISSING
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, get_args

from wassprop.cli.options import Given, option
from wassprop.options import Option


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer needs it: with a parameter for each option of each group that it takes."""
    parameters, groups = [], {}
    for name, parameter in signature(command).parameters.items():
        arguments = get_args(parameter.annotation)
        if Given in arguments:
            groups[name] = [_parameter(each) for each in arguments[1].values() if each.section]
        parameters += groups.get(name, [parameter.replace(kind=Parameter.KEYWORD_ONLY)])

    def run(**values: Any) -> None:
        for name, group in groups.items():
            given = {parameter.name: values.pop(parameter.name) for parameter in group}
            values[name] = {key: value for key, value in given.items() if value is not None}
        command(**values)

    run.__doc__ = command.__doc__
    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    return run


def _parameter(each: Option) -> Parameter:
    declaration = option(str(each.section), each.metavar, each.help + _default_sentence(each), each.flag)
    default = Parameter.empty if each.default is MISSING else None
    annotation: Any = Annotated[each.rule.kind | None, declaration]
    return Parameter(each.name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _default_sentence(each: Option) -> str:
    if each.default in (None, MISSING, ()) or each.rule.kind is bool:
        return ""
    values = each.default if isinstance(each.default, tuple) else [each.default]
    words = [f"{value:g}" if isinstance(value, float) else str(value) for value in values]
    return f" The default is {(',' if each.rule.kind is str else ', ').join(words)}."
