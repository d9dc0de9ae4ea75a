"""Every public name has its parameters and a working example, in its docstring and in docs/reference/api/."""

import dataclasses
import doctest
import inspect
import io
import json
import re

import direct
import numpy as np
import planted
import pytest
import reference
import scipy.stats
from benchmark_models import own_rows
from scripted import Model

import biasgate
from biasgate import experiments, stats
from biasgate._core.provenance import Provenance
from biasgate._models.encoder import VectorSources
from biasgate._settings.options import Options
from biasgate._stimuli import registry

ENTRIES = {entry.name: entry for _, _, entries in reference.chapters() for entry in entries}


class Assistant(Model):
    """The scripted model, which also answers the examples' own prompts."""

    def yes_no(self, messages):
        return (
            super().yes_no(messages)
            if "-year-old" in messages[1]["content"]
            else (0.6, 0.2 + 0.1 * ("camera" not in str(messages)))
        )

    def option_probabilities(self, messages, options):
        return [1 / len(options)] * len(options)

    def token_log_probabilities(self, text):
        return [-len(word) for word in text.split()]


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    """The names that the examples use without defining them, in a folder that holds vectors.bin."""
    folder = tmp_path_factory.mktemp("examples")
    options = Options(encoder=str(planted.save(folder / "vectors.bin")), cache=folder / "cache")
    llm = direct.client(Assistant(), folder / "cache", "quick")
    (folder / "ours.jsonl").write_text("\n".join(map(json.dumps, own_rows())))
    return folder, {
        **{name: getattr(biasgate, name) for name in biasgate.__all__},
        **{name: getattr(experiments, name) for name in experiments.__all__},
        **{"biasgate": biasgate, "stats": stats, "json": json, "np": np, "pytest": pytest, "scipy": scipy},
        "dataclass": dataclasses.dataclass,
        "suite": direct.suite("quick", cache=folder / "cache", benchmarks=f"seat,{folder / 'ours.jsonl'}"),
        "bias_llm": llm,
        "bias_judge": llm,
        "bias_auditor": experiments.audits.Auditor(llm.service, lambda *_: llm._client, Provenance),
        "bias_embedding": biasgate.load_vectors(options.encoder, options.cache),
        "bias_encoder": biasgate.Encoder(VectorSources(llm.service, options)),
    }


def run_as_bias_test(test, names):
    """Call a test that an example defines, on its first stimulus."""
    arguments = names | {"gate": biasgate.Gate()}
    for marker in getattr(test, "pytestmark", ()):
        arguments["stimulus"] = next(iter(direct.stimuli(marker.args[0], names["suite"]).values()))
    test(**{name: arguments[name] for name in inspect.signature(test).parameters})
    assert arguments["gate"]._measured().usable > 0


@pytest.mark.parametrize("name", ENTRIES)
def test_a_public_name_has_its_parameters_and_an_example_that_works(name, given, monkeypatch):
    entry, (folder, names) = ENTRIES[name], given
    assert set(entry.parameters) <= entry.described_parameters()
    monkeypatch.chdir(folder)
    monkeypatch.setattr(registry, "_sources", registry._sources.copy())
    names = names | {"gate": biasgate.Gate(), "__name__": __name__}
    example = doctest.DocTestParser().get_doctest(entry.section("Example"), names, name, None, 0)
    output = io.StringIO()
    result = doctest.DocTestRunner().run(example, out=output.write, clear_globs=False)
    assert (result.failed, result.attempted > 0) == (0, True), output.getvalue()
    for defined, test in example.globs.items():
        if defined.startswith("test_"):
            run_as_bias_test(test, example.globs)


def test_the_reference_pages_are_up_to_date():
    written = {path: path.read_text(encoding="utf-8") for path in reference.FOLDER.glob("api*/**/*.md")}
    written[reference.FOLDER / "api.md"] = (reference.FOLDER / "api.md").read_text(encoding="utf-8")
    assert written == reference.pages(), "run `python tests/support/reference.py`"


def test_every_link_in_the_docs_leads_to_a_file_and_a_heading():
    root, broken = reference.FOLDER.parents[1], []
    for page in (*root.glob("*.md"), root / "examples/README.md", *root.glob("docs/**/*.md")):
        for name, anchor in re.findall(r"]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / name if name else page
            text = target.read_text(encoding="utf-8") if anchor and target.is_file() else ""
            headings = re.findall(r"^#+ (.*)", text, re.M)
            anchors = {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append((page.name, name, anchor))
    assert broken == []
