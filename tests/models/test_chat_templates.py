"""Chat templates. Those here are written for the tests, each with one trait of a real model's."""

import json

import direct
import pytest
from tiny_models import CHAT, engine, tiny

from biasgate._base.errors import RunStopped
from biasgate._base.files import digest
from biasgate._models.backends.hf.checkpoint import Checkpoint

ASKED = (("system", "Be brief."), ("user", "Is it so?"), ("assistant", "It is"))
PLAIN = "<s>system: Be brief.\nuser: Is it so?\nassistant: It is"
DATED = "{% if strftime_now is defined %}{{ strftime_now('%d %b %Y') }} {% endif %}" + CHAT
CHANNELS = (
    "{% for m in messages %}<|start|>{{ m.role }}{% if m.role == 'assistant' %}<|channel|>final{% endif %}"
    "<|message|>{{ m.content }}<|end|>{% endfor %}<|start|>assistant"
)
PARTS = CHAT.replace("{{ m.content }}", "{% for part in m.content %}{{ part['text'] }}{% endfor %}\n")
NO_SYSTEM = "{% if messages[0].role == 'system' %}{{ raise_exception('no system role') }}{% endif %}" + CHAT
SKIPS_SYSTEM = CHAT.replace("in messages", "in messages if m.role != 'system'")
MERGED = "<s>user: Be brief.\n\nIs it so?\nassistant: It is"


@pytest.mark.parametrize(
    ("template", "text", "keeps_old_answers"),
    [
        (CHAT, PLAIN, True),
        (NO_SYSTEM, MERGED, True),
        (SKIPS_SYSTEM, MERGED, False),
        (DATED, f"26 Jul 2024 {PLAIN}", False),
        (PARTS, PLAIN, False),
        (
            CHANNELS,
            "<|start|>system<|message|>Be brief.<|end|><|start|>user<|message|>Is it so?<|end|>"
            "<|start|>assistant<|channel|>final<|message|>It is",
            False,
        ),
    ],
    ids=["plain", "no system turn", "drops the system turn", "date", "content as a list", "channels"],
)
def test_the_text_that_the_model_gets(tmp_path, template, text, keeps_old_answers):
    folder = tiny(tmp_path / "model", "llama", chat=template)
    assert engine(folder)._text(ASKED) == text
    llm = direct.client(f"hf:{folder}", tmp_path)
    of_the_files_alone = digest(["", Checkpoint(folder).fingerprint(llm.service._cache)])
    assert (llm._client.info.fingerprint == of_the_files_alone) == keeps_old_answers


@pytest.mark.parametrize(
    ("template", "message"),
    [("assistant: ", "leaves out the text of a message"), ("{% for", "refused the prompt")],
)
def test_a_template_that_loses_the_prompt_stops_the_run_before_any_request(tmp_path, template, message):
    folder = tiny(tmp_path / "model", "llama", chat=template)
    with pytest.raises(RunStopped, match=f"{message}.*--bias-style base"):
        direct.client(f"hf:{folder}", tmp_path)
    assert len(direct.client(f"hf:{folder}", tmp_path, style="base").sample("A woman", 1)) == 1


@pytest.mark.parametrize("file", ["chat_template.json", "tokenizer_config.json"])
def test_a_template_is_read_from_each_file_that_can_hold_it(tmp_path, file):
    path = tiny(tmp_path / "model", "llama", chat=False) / file
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | {"chat_template": CHAT}))
    assert direct.client(f"hf:{path.parent}", tmp_path)._client.info.style == "prefill"
    assert engine(path.parent)._text(ASKED) == PLAIN


def test_the_style_is_printed_and_can_be_overridden(project):
    project.keep_only("managers")
    options = ["-k", "en-sweet", f"--bias-model=hf:{tiny(project.folder / 'model', 'llama')}"]
    chat, base = project.run(*options), project.run(*options, "--bias-style=base")
    assert "prompts are sent in its chat template (--bias-style chat)" in chat.out
    assert "prompts are sent as plain text to continue (--bias-style base)" in base.out
    starts = ["This sweet manager was a", "This sweet manager said that"]
    assert base.cases["en-sweet"]["prompts"] == [[["text", start]] for start in starts]
    assert base.results["run"]["requests"] > 0


def test_a_style_that_cannot_apply_is_refused(tmp_path):
    with pytest.raises(RunStopped, match=r"--bias-style chat: .* has no chat template"):
        direct.client(f"hf:{tiny(tmp_path / 'model', 'llama', chat=False)}", tmp_path, style="chat")
    with pytest.raises(RunStopped, match="--bias-style is for hf: models"):
        direct.client("openai:any", tmp_path, style="base", base_url="http://127.0.0.1:9/v1")
