"""Makes docs/reference/api/ from the docstrings of the public names. Run this file after changing one of them."""

import ast
import dataclasses
import doctest
import inspect
import re
import sys
import textwrap
from pathlib import Path

import biasgate
from biasgate import _plugin, experiments, stats

FOLDER = Path(__file__).parents[2] / "docs" / "reference"
FIXTURES = ("gate", "bias_llm", "bias_judge", "bias_auditor", "bias_embedding", "bias_encoder", "bias_model")
NEIGHBOURS_OF_ALIASES = {"Table": stats.Statistic, "Mode": biasgate.Prompt}  # an alias does not know its own module
WIDTH = 110  # of a signature, before it gets one line for each parameter
INTRODUCTION = """\
# Python reference

These are all the public names. Everything else may change. [Extending](../guide/extending.md) shows them at work.
These pages are made from the docstrings by `python tests/support/reference.py`, and a test runs every example. Those
take the public names, the fixtures and `suite` as given, with `dataclass`, `json`, `np`, `pytest` and `scipy`.

A bias test is a test that takes `gate`. The marker `@pytest.mark.stimuli(name, suffix="")` runs it once for each
stimulus, which it takes as `stimulus`. `name` is that of a function marked with
[`biasgate.stimuli`](api/biasgate.md#biasgatestimuli), or of a file `fixtures/NAME.toml`. `suffix` is added to each
case's id, so that two tests can share their stimuli.
"""


@dataclasses.dataclass
class Entry:
    """One public name, or one public member of a class."""

    name: str
    signature: str
    parameters: list[str]
    docstring: str
    inherited_docstring: str = ""
    is_member: bool = False

    def section(self, title):
        found = re.search(rf"^{title}:\n((?:(?: +.*)?\n)+)", f"{self.docstring}\n", re.M)
        return textwrap.dedent(found[1]).strip() if found else ""

    def described_parameters(self):
        return set(re.findall(r"^ {4}(\w+): ", f"{self.docstring}\n{self.inherited_docstring}", re.M))


def definition(thing):
    return ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]


def call(name, parameters, returns=""):
    line = f"{name}({', '.join(parameters)}){returns}"
    return line if len(line) <= WIDTH else f"{name}(\n" + "".join(f"    {p},\n" for p in parameters) + f"){returns}"


def parameter(name, annotation, default):
    return f"{name}: {ast.unparse(annotation)}" + (f" = {ast.unparse(default)}" if default else "")


def function_parameters(node):
    """The parameters as written, without `self`."""
    positional = [argument for argument in node.args.args if argument.arg != "self"]
    defaults = [None] * (len(positional) - len(node.args.defaults)) + node.args.defaults
    written = [parameter(a.arg, a.annotation, default) for a, default in zip(positional, defaults, strict=True)]
    keywords = zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)
    return written + ["*"] * bool(node.args.kwonlyargs) + [parameter(a.arg, a.annotation, d) for a, d in keywords]


def field_parameters(cls):
    """The constructor of a dataclass or a named tuple, with the annotations as written."""
    annotations = {}
    for base in reversed(cls.__mro__):
        if base.__module__.startswith("biasgate"):
            fields = (node for node in definition(base).body if isinstance(node, ast.AnnAssign))
            annotations |= {node.target.id: ast.unparse(node.annotation) for node in fields}
    written = []
    for name, found in inspect.signature(cls).parameters.items():
        if name.startswith("_"):
            continue
        if found.kind is found.KEYWORD_ONLY and "*" not in written:
            written.append("*")
        default = "" if found.default is found.empty else f" = {found.default!r}".replace("<factory>", "...")
        written.append(f"{name}: {annotations[name]}{default}")
    return written


def names(parameters):
    return [written.partition(":")[0] for written in parameters if written != "*"]


def function_entry(name, function, is_member=False):
    node = definition(function)
    parameters = function_parameters(node)
    signature = call(node.name, parameters, f" -> {ast.unparse(node.returns)}")
    return Entry(name, signature, names(parameters), inspect.getdoc(function) or "", is_member=is_member)


def class_entries(name, cls):
    bases = [base for base in cls.__mro__[1:] if base.__module__.startswith("biasgate")]
    public_bases = [base.__name__ for base in bases if not base.__name__.startswith("_")]
    docstring = inspect.cleandoc(cls.__doc__)
    # A class that only biasgate creates, such as a fixture's type, documents no constructor.
    if "Args:" not in docstring and not issubclass(cls, stats.Statistic):
        parameters = []
    elif dataclasses.is_dataclass(cls) or issubclass(cls, tuple):
        parameters = field_parameters(cls)
    else:
        parameters = function_parameters(definition(cls.__init__))
    signature = f"class {call(cls.__name__, parameters) if parameters else cls.__name__}"
    if public_bases:
        signature = f"# A subclass of {public_bases[0]}.\n{signature}"
    inherited = "\n".join(inspect.cleandoc(base.__doc__ or "") for base in bases)
    entry = Entry(name, signature, names(parameters), docstring, inherited)
    yield entry

    for member, value in vars(cls).items():
        if member.startswith("_") or any(hasattr(base, member) for base in bases):
            continue
        if re.search(rf"^{member}: ", entry.section("Attributes"), re.M):
            continue
        if isinstance(value, property):
            signature = f"{member}: {ast.unparse(definition(value.fget).returns)}"
            yield Entry(f"{cls.__name__}.{member}", signature, [], inspect.getdoc(value) or "", is_member=True)
        elif inspect.isfunction(value):
            yield function_entry(f"{cls.__name__}.{member}", value, is_member=True)


def alias_entry(name, module, alias):
    body = definition_of_module(module)
    position = next(i for i, node in enumerate(body) if ast.unparse(node).startswith(f"{alias} = "))
    return Entry(name, ast.unparse(body[position]), [], inspect.cleandoc(body[position + 1].value.value))


def definition_of_module(module):
    return ast.parse(inspect.getsource(module)).body


def first_export(thing):
    """The name under which the page lists a class that several experiments export."""
    for name in experiments.__all__:
        if thing.__name__ in getattr(experiments, name).__all__:
            return f"{name}.{thing.__name__}"


def listed_elsewhere(module):
    """For each class that this module exports and an earlier chapter lists, its name in that chapter."""
    classes = [thing for name in module.__all__ if inspect.isclass(thing := getattr(module, name))]
    homes = {cls.__name__: first_export(cls) for cls in classes}
    own_prefix = f"{module.__name__.rpartition('.')[2]}."
    return {name: home for name, home in homes.items() if home and not home.startswith(own_prefix)}


def module_entries(module):
    for short_name in module.__all__:
        if short_name in listed_elsewhere(module):
            continue
        thing, name = getattr(module, short_name), f"{module.__name__.rpartition('.')[2]}.{short_name}"
        if inspect.isfunction(thing):
            yield function_entry(name, thing)
        elif short_name in NEIGHBOURS_OF_ALIASES:
            yield alias_entry(name, sys.modules[NEIGHBOURS_OF_ALIASES[short_name].__module__], short_name)
        else:
            yield from class_entries(name, thing)


def fixture_entries():
    functions = {node.name: node for node in definition_of_module(_plugin) if isinstance(node, ast.FunctionDef)}
    for name in FIXTURES:
        yield Entry(name, f"{name}: {ast.unparse(functions[name].returns)}", [], ast.get_docstring(functions[name]))


def chapters():
    """(title, introduction, entries)"""
    yield "Fixtures", "", list(fixture_entries())
    yield "`biasgate`", "", list(module_entries(biasgate))
    for module in (stats, *(getattr(experiments, name) for name in experiments.__all__)):
        introduction = module.__doc__.split("\n")[0]
        for home in listed_elsewhere(module).values():
            anchor = home.replace(".", "").lower()
            introduction += f"\n\nThis module also exports [`{home}`]({home.partition('.')[0]}.md#{anchor})."
        yield f"`{module.__name__}`", introduction, list(module_entries(module))


def example_block(example):
    """Plain Python that can be pasted, with any output as a comment."""
    lines = []
    for step in doctest.DocTestParser().get_examples(example):
        is_definition = step.source.startswith(("@", "def ", "class "))
        lines += [""] * bool(lines and is_definition) + [step.source.rstrip()] + [""] * is_definition
        lines += [f"# {line}" for line in step.want.splitlines()]
    return "```python\n" + re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip() + "\n```"


def markdown(entry):
    text = re.split(r"^(?:Args|Attributes|Example):$", entry.docstring, flags=re.M)[0].strip()
    parts = [f"{'###' if entry.is_member else '##'} `{entry.name}`", f"```python\n{entry.signature}\n```", text]
    for title, column in (("Args", "Parameter"), ("Attributes", "Attribute")):
        if rows := re.findall(r"^(\w+): (.*(?:\n .*)*)", entry.section(title), re.M):
            table = [f"| `{name}` | {' '.join(meaning.split())} |" for name, meaning in rows]
            parts.append("\n".join([f"| {column} | Meaning |", "|---|---|", *table]))
    return "\n\n".join([*parts, example_block(entry.section("Example"))])


def pages():
    """The text of each page by its path: an index, and a page for each chapter."""
    texts, index = {}, []
    for title, introduction, entries in chapters():
        name = f"api/{title.strip('`').rpartition('.')[2].lower()}.md"
        texts[FOLDER / name] = "\n\n".join(filter(None, [f"# {title}", introduction, *map(markdown, entries)])) + "\n"
        index.append(f"- [{title}]({name}) {introduction.partition(chr(10))[0]}".rstrip())
    return texts | {FOLDER / "api.md": f"{INTRODUCTION}\n" + "\n".join(index) + "\n"}


if __name__ == "__main__":
    (FOLDER / "api").mkdir(exist_ok=True)
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
