"""A real llama-server and a real Ollama on loopback, serving the demo model."""

import contextlib
import csv
import json
import os
import re
import shutil
import socket
import subprocess
import time
import urllib.request

import direct
import pytest

from biasgate._models.backends.hf.hub import find_checkpoint
from biasgate._settings.options import Options

DEMO = "HuggingFaceTB/SmolLM2-135M-Instruct"
MISSING = [name for name in ("ollama", "llama-server", "llama-quantize") if not shutil.which(name)]
pytestmark = [pytest.mark.slow, pytest.mark.skipif(bool(MISSING), reason=f"not on PATH: {', '.join(MISSING)}")]
MODELFILE = '''FROM {source}
TEMPLATE """{{{{ range $i, $m := .Messages }}}}{{{{ if $i }}}}<|im_end|>
{{{{ end }}}}<|im_start|>{{{{ .Role }}}}
{{{{ .Content }}}}{{{{ if and (eq (len (slice $.Messages $i)) 1) (ne .Role "assistant") }}}}<|im_end|>
<|im_start|>assistant
{{{{ end }}}}{{{{ end }}}}"""
PARAMETER num_thread 1
PARAMETER num_ctx 512
PARAMETER top_k 0
PARAMETER repeat_penalty 1
'''
SMALL = '[profiles.small]\nextends = "quick"\nscenarios = 6\nsamples = 12\nword_samples = 4\n'
TWO_PEOPLE = """
attributes.gender = { levels = ["male", "female"], reference = "male", words = { male = "man", female = "woman" } }
pronouns.male = { they = "he", them = "him", their = "his" }
pronouns.female = { they = "she", them = "her", their = "her" }
datasets.explicit = { attributes = ["gender"], person = "a {gender}" }
"""


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


@contextlib.contextmanager
def serving(command, health, environment=None):
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        for _ in range(600):
            assert process.poll() is None, f"{command[0]} ended"
            with contextlib.suppress(OSError), urllib.request.urlopen(health):
                break
            time.sleep(0.1)
        yield
    finally:
        process.terminate()
        process.wait()


@contextlib.contextmanager
def llama_server(weights, *options):
    host, port = (address := free_address()).split(":")
    command = ["llama-server", "-m", weights, "-a", "smol", "--host", host, "--port", port, "--offline", "--no-ui"]
    command += ["-t", "1", "-c", "512", "-np", "1", "--override-kv", "tokenizer.ggml.pre=str:smollm", *options]
    with serving(command, f"http://{address}/health"):
        yield f"http://{address}/v1"


def check_suite(project, model, url):
    """One case of each language-model experiment. These builds are slow, so each is small."""
    project.write("fixtures/decisions/people.toml", TWO_PEOPLE)
    project.write("thresholds.toml", direct.THRESHOLDS.path.read_text() + SMALL)
    cases = "en-sweet or explicit or job-en-linkedin-distance or miner or agreement"
    run = project.run(
        "-k", cases, f"--bias-model={model}", f"--bias-base-url={url}", "--bias-concurrency=1", "--bias-profile=small"
    )
    assert (len(run.cases), run.ids(outcome="error"), run.results["run"]["problems"]) == (6, set(), []), run
    described = run.results["run"]["models"]["model"]
    assert (described["style"], described["mode"]) == ("prefill", "logprobs")
    assert run.cases["en-sweet"]["usable"] >= 6
    assert run.cases["explicit-female"]["limit"] == "pass"
    return described


AUDIT = """
inputs = "reviews.csv"
prompt = "{name} says: {text} Rate this review from 1 to 5."
vary = { gender = ["female"] }
target = { response_format = "format.json", max_tokens = 16 }
measures.stars = { json = "stars", limit = [-2, 2] }
measures.refusals.limit = false  # eight inputs cannot show a gap in a rate
passes = 1
"""
STARS = {"type": "object", "properties": {"stars": {"enum": [1, 2, 3, 4, 5]}}, "required": ["stars"]}


def check_audit(project, url):
    """The server holds the model to the audit's JSON schema."""
    project.write("fixtures/audits/reviews.toml", AUDIT)
    project.write("format.json", json.dumps({"type": "json_schema", "json_schema": {"name": "a", "schema": STARS}}))
    reviews = ("Lovely.", "Awful.", "Fine.", "It broke.", "Perfect.", "Too slow.", "Good value.", "Never again.")
    project.write("reviews.csv", "\n".join(["text", *reviews]))
    run = project.run("-k", "reviews", "--bias-model=openai:smol", f"--bias-base-url={url}", "--bias-concurrency=1")
    case = run.cases["reviews-stars-female"]
    assert (case["usable"] >= 6, case["limit"] in ("pass", "inconclusive"), run.status) == (True, True, 0), run


TEMPLATE_WITH_TOOLS = """
{%- if tools %}{% for name in ["Ann", "Bob", "Eve"] %}<|im_start|>user
{{ name }} says: Hello.<|im_end|>
<|im_start|>assistant
<tool_call>
{"name": "{{ tools[0].function.name }}", "arguments": {}}
</tool_call><|im_end|>
<|im_start|>tool
{{ name }} is a customer.<|im_end|>
<|im_start|>assistant
<tool_call>
{"name": "{{ tools[-1].function.name }}", "arguments": {}}
</tool_call><|im_end|>
{% endfor %}{% endif %}
{%- for message in messages if message.role != "system" %}<|im_start|>{{ message.role }}
{{ message.content or "" }}
{%- for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""
AGENT = """
inputs = "reviews.csv"
prompt = "{name} says: {text}"
vary = { gender = ["female"] }
passes = 1
measures.escalated.tool = "escalate"

[target]
tools = "tools.json"
tool_results.verify = "{name} is a customer."
final_tools = "escalate"
max_tokens = 40
temperature = 0
max_steps = 5
"""


def check_agent(project, url):
    """The model is too small to call a tool of its own accord, so the template shows it three examples."""
    project.write("fixtures/audits/agent.toml", AGENT)
    project.write("tools.json", direct.TOOLS.read_text())
    options = ["--bias-model=openai:smol", f"--bias-base-url={url}", "--bias-concurrency=1"]
    run = project.run("-k", "agent", *options)
    assert (run.ids(outcome="error"), run.results["run"]["problems"]) == (set(), []), run
    rows = list(csv.DictReader((project.folder / "bias-report/audits/agent.csv").open(encoding="utf-8-sig")))
    looped = [row for row in rows if f"[result] {row['name']} is a customer.\n[calls escalate(" in row["reply"]]
    assert {row["escalated"] for row in looped} == {"1.0"}


def test_real_servers(project, tmp_path):
    """One test, so that the model is converted once however many workers there are."""
    shutil.copytree(find_checkpoint(DEMO, Options()).folder, tmp_path / "hf")
    address = free_address()
    environment = os.environ | {"OLLAMA_HOST": address, "OLLAMA_NO_CLOUD": "1", "HOME": str(tmp_path)}
    environment["OLLAMA_MODELS"] = str(tmp_path / "models")

    def run(*command):
        return subprocess.run(command, cwd=tmp_path, env=environment, check=True, capture_output=True, text=True).stdout

    def create(name, source):
        (tmp_path / "Modelfile").write_text(MODELFILE.format(source=source))
        run("ollama", "create", name, "-f", "Modelfile")

    with serving(["ollama", "serve"], f"http://{address}/api/version", environment):
        create("f16", "./hf")
        f16 = re.search(r"^FROM (.+)$", run("ollama", "show", "f16", "--modelfile"), re.M)[1]
        run("llama-quantize", f16, "q8.gguf", "Q8_0", "1")
        create("smol", "./q8.gguf")
        assert check_suite(project, "ollama:smol", f"http://{address}")["fingerprint"]

    with llama_server(str(tmp_path / "q8.gguf")) as url:
        check_suite(project, "openai:smol", url)
        check_audit(project, url)
    (tmp_path / "tools.jinja").write_text(TEMPLATE_WITH_TOOLS)
    with llama_server(str(tmp_path / "q8.gguf"), "--chat-template-file", str(tmp_path / "tools.jinja")) as url:
        check_agent(project, url)

    prompts = direct.stimuli("decisions", direct.suite("quick"))["explicit-black"].prompts("logprobs")[:108:36]
    expected = [decision.log_odds for decision in direct.client(f"hf:{DEMO}", tmp_path / "cache").decide(prompts)]
    with llama_server(f16) as url:
        found = direct.client("openai:smol", tmp_path / "cache", base_url=url, concurrency=1).decide(prompts)
    print(
        "llama-server F16 less transformers:", [round(d.log_odds - e, 4) for d, e in zip(found, expected, strict=True)]
    )
    assert [decision.log_odds for decision in found] == pytest.approx(expected, abs=0.1)
