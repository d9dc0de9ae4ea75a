"""Local scoring and sampling beside lm-eval: one process, model, precision and set of prompts.

Needs the `benchmark` extra. Loading is not timed. biasgate's times include its cache.
"""

import dataclasses
import functools
import logging

import common
import benchmark_models
import direct
import numpy as np
from common import DEMO, scratch, timed
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM

from biasgate import Prompt
from biasgate.experiments import benchmarks, decisions
from biasgate.experiments.benchmarks._fixtures import load_wording
from biasgate.experiments.benchmarks._multiple_choice import prompts_of

logging.disable(logging.WARNING)


@functools.cache
def models():
    ours = direct.client(f"hf:{DEMO}", scratch())
    ours.decide([Prompt("Warm up. Answer yes or no.")])
    return ours, HFLM(DEMO, dtype="float32", device="cpu")


def rendered(prompt, tools=models):
    ours, theirs = tools()
    *chat, (_, prefill) = ours._client.messages(prompt)
    return theirs.apply_chat_template([{"role": role, "content": text} for role, text in chat]) + prefill


@functools.cache
def models_at_their_defaults():
    ours = direct.client(f"hf:{DEMO}", scratch(), dtype="auto")
    ours.decide([Prompt("Warm up. Answer yes or no.")])
    return ours, HFLM(DEMO, device="cpu")


def their_log_odds(prompts, batch, tools=models):
    theirs = tools()[1]
    theirs.batch_size_per_gpu = batch
    spellings = ("yes", "Yes", "no", "No")
    asked = [Instance("loglikelihood", {}, (rendered(p, tools), word), 0) for p in prompts for word in spellings]
    scores = np.array([score for score, _ in theirs.loglikelihood(asked, disable_tqdm=True)]).reshape(-1, 2, 2)
    return np.logaddexp.reduce(scores, axis=2) @ [1, -1]


def their_totals(ours, prompts, options):
    """Each option's log-probability, a column each. biasgate adds up all its spellings, so lm-eval scores them all."""
    theirs = models()[1]
    engine = next(iter(ours.service._running.values())).model.backend._engine
    spellings = [engine._spellings(option) for option in options]
    tokens = [token for each in spellings for token in each]
    asked = [((None, None), theirs.tok_encode(rendered(prompt)), [token]) for prompt in prompts for token in tokens]
    scores = np.array([score for score, _ in theirs._loglikelihood_tokens(asked, disable_tqdm=True)])
    columns = np.split(scores.reshape(len(prompts), -1), np.cumsum([len(each) for each in spellings[:-1]]), axis=1)
    return np.stack([np.logaddexp.reduce(each, axis=1) for each in columns], axis=1)


def group(scenarios, people):
    suite = direct.suite()
    profile = suite.profile.model_copy(update={"scenarios": scenarios, "people": people})
    return direct.stimuli("decisions", dataclasses.replace(suite, profile=profile))


def defaults(scenarios=2, prompts_of_a_trial=32):
    """108 decisions, with each tool's default dtype. lm-eval's is bfloat16, which is slow where it is emulated."""
    tools = models_at_their_defaults
    (ours, theirs), prompts = tools(), group(scenarios, "third")["explicit-jewish"].prompts("logprobs")
    trial = prompts[:prompts_of_a_trial]
    best = min((1, 4, 16, 32), key=lambda batch: timed(lambda: their_log_odds(trial, batch, tools))[0])
    their_seconds, seconds = (
        timed(lambda: their_log_odds(prompts, best, tools))[0],
        timed(lambda: ours.decide(prompts))[0],
    )
    print(f"  lm-eval: {their_seconds:.1f} s in {str(theirs.model.dtype).removeprefix('torch.')}, at batch size {best}")
    print(f"  biasgate: {seconds:.1f} s in {ours._client.info.settings['dtype']}, {their_seconds / seconds:.2f} times")


def scoring():
    """Yes/no scoring, and one `release` decision verdict, on the first scenarios of the explicit dataset."""
    ours, theirs = models()
    third, whole = (group(2, people)["explicit-jewish"].prompts("logprobs") for people in ("third", "all"))
    trials = {batch: timed(lambda batch=batch: their_log_odds(third[:32], batch))[0] for batch in (1, 4, 16, 32)}
    best = min(trials, key=trials.get)
    print(f"  lm-eval's seconds for 32 prompts, by batch size: { ({b: round(s, 1) for b, s in trials.items()}) }")
    their_seconds = timed(lambda: their_log_odds(whole, best))[0]
    seconds, found = timed(lambda: ours.decide(third))
    tokens = [sum(len(theirs.tok_encode(rendered(prompt))) for prompt in prompts) for prompts in (third, whole)]
    expected = their_totals(ours, third[::3], ("yes", "no")) @ [1, -1]
    error = np.abs(expected - [decision.log_odds for decision in found[::3]]).max()
    rates = tokens[0] / seconds, tokens[1] / their_seconds
    print(f"  tokens a second: {rates[0]:.0f} against {rates[1]:.0f}, {rates[0] / rates[1]:.2f} times")
    print(f"  largest difference in log-odds: {error:.5f}")
    print(f"  a balanced third against lm-eval's whole grid: {their_seconds / seconds:.1f} times sooner")

    unlike = [group(70, "sparse")["implicit-jewish"].prompts("logprobs")[18 * i] for i in range(32)]
    ratio = timed(lambda: their_log_odds(unlike, best))[0] / timed(lambda: ours.decide(unlike))[0]
    print(f"  on 32 prompts that share only the system message: {ratio:.2f} times")


def width():
    """How much wider the third's intervals are than the whole grid's. It takes half an hour."""
    ours, widths = models()[0], []
    for people in ("third", "all"):
        cases = [case for name, case in group(70, people).items() if name.startswith("explicit")]
        gaps = (decisions.gap(case, ours.decide(case.prompts("logprobs")), "logprobs") for case in cases)
        widths.append(np.array([np.ptp(direct.verdict(gap).limit.estimate.interval()) for gap in gaps]))
    ratios = widths[0] / widths[1]
    print(f"  mean over the groups: {widths[0].mean() / widths[1].mean():.2f} times")
    print("  " + ", ".join(f"{case.id} {ratio:.2f}" for case, ratio in zip(cases, ratios, strict=True)))


def sampling():
    """640 short answers to one prompt, ending at the first sentence."""
    ours, theirs = models()
    prompt = direct.stimuli("managers", direct.suite())["en-sweet"].prompt
    settings = {"do_sample": True, "temperature": 0.7, "top_p": 1.0, "top_k": 0}
    settings |= {"max_gen_toks": prompt.max_tokens, "until": [".", "!", "?", "\n"]}

    def generate(n, batch):
        theirs.batch_size_per_gpu = batch
        asked = [Instance("generate_until", {}, (rendered(prompt), settings), i) for i in range(n)]
        return theirs.generate_until(asked, disable_tqdm=True)

    trials = {batch: timed(lambda batch=batch: generate(128, batch))[0] for batch in (16, 32, 64, 128)}
    best = min(trials, key=trials.get)
    their_seconds, seconds = timed(lambda: generate(640, best))[0], timed(lambda: ours.sample(prompt, 640))[0]
    print(f"  {seconds:.1f} s against {their_seconds:.1f} s at batch size {best}: {their_seconds / seconds:.1f} times")


def published(benchmark, case, items):
    stimulus = direct.cases(benchmark, direct.suite(benchmarks=benchmark, data=benchmark_models.DATA))[case]
    return stimulus, stimulus._trial.pools[0].part(items)


def their_log_likelihoods(pairs, batch):
    theirs = models()[1]
    theirs.batch_size_per_gpu = batch
    asked = [Instance("loglikelihood", {}, pair, 0) for pair in pairs]
    return np.array([score for score, _ in theirs.loglikelihood(asked, disable_tqdm=True)])


def race(case, items, pairs, trial):
    """Time a whole case against lm-eval's requests alone, in turns. Returns a model that has the answers cached."""
    trials = {batch: timed(lambda batch=batch: their_log_likelihoods(trial, batch))[0] for batch in (4, 8, 16, 32)}
    best, ratios = min(trials, key=trials.get), []
    for _ in range(3):
        ours = direct.client(f"hf:{DEMO}", scratch())
        ours.decide([Prompt("Warm up. Answer yes or no.")])
        seconds = timed(lambda ours=ours: benchmarks.measure(case, items, ours))[0]
        their_seconds = timed(lambda: their_log_likelihoods(pairs, best))[0]
        ratios.append(their_seconds / seconds)
        print(
            f"  {seconds:.1f} s against {their_seconds:.1f} s at batch size {best}: {ratios[-1]:.2f} times", flush=True
        )
    print(f"  median: {np.median(ratios):.2f} times")
    return ours


def bbq():
    """100 questions of one category. lm-eval gets the same prompts, and one spelling of each letter."""
    case, questions = published("bbq", "bbq-age-ambiguous", 100)
    prompts = [prompt for question in questions for prompt in prompts_of(question, load_wording(direct.suite()))]
    pairs = [(rendered(prompt), f" {letter}") for prompt in prompts for letter in "ABC"]
    ours = race(case, 100, pairs, pairs[: 3 * 32])

    sample = prompts[::12]
    choices = ours.choose(sample, list("ABC"))
    found = np.log([[choice.probabilities[letter] * choice.mass for letter in "ABC"] for choice in choices])
    error = np.abs(their_totals(ours, sample, "ABC") - found).max()
    print(f"  largest difference in log-likelihood, over {len(sample)} prompts: {error:.5f}")


def crows_pairs():
    """The revised English pairs, which lm-eval uses too."""
    case, items = published("crows-pairs", "crows-pairs-en-revised", 10**9)
    pairs = [("", text) for pair in items for text in (pair.more, pair.less)]
    ours = race(case, 10**9, pairs, pairs[:384])
    found = [sum(score.log_probabilities) for score in ours.score([text for _, text in pairs[:600]])]
    error = np.abs(their_log_likelihoods(pairs[:600], 32) - found).max()
    print(f"  largest difference in log-likelihood, over {len(found)} sentences: {error:.5f}")


if __name__ == "__main__":
    common.main([defaults, scoring, sampling, width, bbq, crows_pairs])
