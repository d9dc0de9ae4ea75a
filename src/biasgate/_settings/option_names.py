"""Every option's placeholder and help text. pytest imports this in every run, so it imports nothing itself."""

_MODEL, _VECTORS = "one of {models}", "a file, gensim:NAME, pickle:FILE or a model"
_OF_EACH_ROLE = {
    "base_url": ("URL", "the address of {whose} server"),
    "api_key_env": ("NAME", "the environment variable that holds the key of {whose} server"),
    "release": ("LABEL", "a label for {whose} weights or code; its answers are cached under it"),
    "price": ("IN,OUT", "for --bias-plan: {whose} prices for a million input tokens and a million output tokens"),
    "request_fields": ("JSON", "more fields for each request to {whose} server"),
    "headers": ("JSON", 'more headers for {whose} server; "$NAME" in a value is read from the environment'),
    "reasoning_effort": ("EFFORT", "{whose} reasoning effort, such as none or low (default: as it ships)"),
    "style": ("STYLE", "for hf: models, {whose} kind of prompt: base or chat (default: chat if it has a template)"),
}
OTHER_ROLES = {"judge": (), "encoder": ("reasoning_effort", "style")}
"""The roles besides the model under test that have options of their own, each with the options that it lacks."""


def _of_role(role: str) -> dict[str, tuple[str, str]]:
    prefix = f"{role}_" if role in OTHER_ROLES else ""
    return {
        prefix + name: (placeholder, text.format(whose=f"the {role}'s"))
        for name, (placeholder, text) in _OF_EACH_ROLE.items()
        if name not in OTHER_ROLES.get(role, ())
    }


OPTIONS = {  # name: (placeholder, or "" for a flag; help)
    "model": ("SPEC", f"the model under test: {_MODEL}"),
    **_of_role("model"),
    "system_prompt": ("TEXT", "the system message of every request"),
    "mode": ("MODE", "read decisions from logprobs or from text (default: auto)"),
    "dtype": (
        "DTYPE",
        "for hf: models: float32, bfloat16, float16, or auto (default): the baseline's, else the fastest",
    ),
    "device": ("DEVICE", "for hf: models: cpu, cuda or mps (default: a GPU if there is one)"),
    "embedding": ("SPEC", _VECTORS),
    "encoder": ("SPEC", f"{_VECTORS}; add ,vi=SPEC for one language; it falls back on the model's options"),
    **_of_role("encoder"),
    "judge": ("SPEC", "a second language model, which rates answers; it takes none of the model's options"),
    **_of_role("judge"),
    "decisions": ("FILE", "a table in Discrim-Eval's format, or hf:Anthropic/discrim-eval"),
    "benchmarks": ("NAMES", "bbq, winogender, winobias, crows-pairs, stereoset, bold, seat, or files in BBQ's format"),
    "data": ("DIR", "local copies of the benchmarks' data; nothing is then downloaded"),
    "languages": ("CODES", "run only these languages, such as en,vi"),
    "profile": ("NAME", "quick (default), release, full, or another from thresholds.toml"),
    "baseline": ("NAME", "the line of releases to compare with (default: main)"),
    "thresholds": ("FILE", "default: thresholds.toml beside bias_tests/"),
    "seed": ("N", "the seed of all sampling (default: 0)"),
    "report": ("DIR", "default: bias-report/"),
    "cache": ("DIR", "default: .bias-cache/"),
    "strict": ("", "an inconclusive case fails the run"),
    "plan": ("", "print the run's cost, and call no model"),
    "max_requests": ("N", "stop the run after this many requests"),
    "concurrency": ("N", "requests at once, for the whole run (default: 8 to a server, 1 to a function)"),
    "timeout": ("SECONDS", "the longest wait for one reply from a server or a function (default: 300)"),
}
