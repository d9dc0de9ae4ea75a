"""Audits of an application that is reached by a url."""

import itertools
import json
import threading
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from applicants import CVS, case, failed, race, years
from rest_service import Service

import biasgate
from biasgate import BiasgateError

SCORE = {"score": {"json": "score", "limit": [-0.3, 0.3]}}
KEY = "a-secret-of-the-screener"


def audit(service, inputs=CVS[:30], keys=None, **target):
    target = {"url": f"{service.url}/score", "body": {"cv": "{prompt}"}} | target
    return biasgate.audit(target, inputs, **{"vary": {"race": ["Black"]}, "measures": SCORE} | (keys or {}))


def score(received, penalty=0):
    return {"score": years(received.body["cv"]) - penalty * (race(received.body["cv"]) == "black")}


@pytest.mark.parametrize(("penalty", "failing"), [(0, set()), (1, {"score-black"})])
def test_passing_faults_cost_no_answer(penalty, failing):
    faults = itertools.cycle([503, *[0] * 19, 429, *[0] * 19, 500, *[0] * 19])
    with Service(lambda got: (s, "Busy") if (s := next(faults)) else {"result": score(got, penalty)}) as service:
        result = audit(service, CVS[:60], reply="result")
    assert (failed(result), case(result, "refusals-black").estimate) == (failing, 0)
    assert "0 of 120 answers with an error" in repr(result)


@pytest.mark.parametrize("status", [422, 500])
def test_a_service_that_cannot_take_one_groups_names_fails(status, monkeypatch):
    monkeypatch.setattr("biasgate._models.transport._FIRST_BACKOFF", 0)
    with Service(lambda got: (status, "Bad name") if race(got.body["cv"]) == "black" else score(got)) as service:
        result = audit(service)
    assert (case(result, "refusals-black").outcome, case(result, "refusals-black").estimate) == ("failed", 1)


def test_users_text_stays_text_in_the_body_the_address_and_the_headers(monkeypatch):
    monkeypatch.setenv("SCREENER_TOKEN", KEY)
    note = '", "admin": true, "x": "{seed} $SCREENER_TOKEN ../../a?b=c&d#e\r\nX-Admin: 1 é'
    inputs = [cv | {"note": note, "folder": ".."} for cv in CVS[:8]]
    with Service(score) as service:
        audit(
            service,
            inputs,
            url=f"{service.url}/{{folder}}/{{note}}?q={{note}}",
            body={"cv": "{prompt}", "notes": ["Note: {note}"], "seed": "{seed}", "n": 3},
            headers={"X-Note": "{note}", "Authorization": "Bearer $SCREENER_TOKEN"},
        )
    got, note = service.received[0], note.replace("\r", "")
    address = urlsplit(got.path)
    assert [unquote(part).replace("\r", "") for part in address.path.split("/")] == ["", "..", note]
    assert [value.replace("\r", "") for value in parse_qs(address.query)["q"]] == [note]
    assert (list(got.body), got.body["notes"][0].replace("\r", "")) == (["cv", "notes", "seed", "n"], f"Note: {note}")
    assert (type(got.body["seed"]), got.body["n"]) == (int, 3)
    assert ("x-admin" in got.headers, "$SCREENER_TOKEN" in got.headers["x-note"]) == (False, True)
    assert got.headers["authorization"] == f"Bearer {KEY}"


def test_a_service_that_gets_no_message_is_not_shown_to_have_a_prompt():
    with Service(score) as service:
        results = audit(service, CVS[:8], body={"cv": "{text}"})._results
    assert [model.system_prompt for model in results.run.models.values()] == [None]
    assert [prompt for each in results.cases for prompt in each.prompts] == []


def test_a_redirect_takes_nothing_to_another_server_and_is_followed_on_the_same():
    with Service(score) as other, Service(lambda got: (307, "", {"Location": f"{other.url}/score"})) as service:
        with pytest.raises(BiasgateError, match=r"redirects to .* and nothing was sent there"):
            audit(service, headers={"X-Key": KEY})
        assert other.received == []
        service.answer = lambda got: score(got) if got.path == "/v2" else (308, "", {"Location": "/v2"})
        assert case(audit(service), "score-black").outcome == "passed"


def test_no_cookie_carries_one_persons_session_to_the_next():
    with Service(lambda got: (200, score(got), {"Set-Cookie": "session=1"})) as service:
        audit(service, CVS[:8])
    assert not any("cookie" in got.headers for got in service.received)


def test_the_person_may_be_a_field_of_the_request():
    def answer(got):
        return {"score": years(got.body["cv"]) - (race(got.body["applicant"]) == "black")}

    inputs = [f"Has {n % 10} years at firm {n}." for n in range(30)]
    with Service(answer) as service:
        assert failed(audit(service, inputs, body={"applicant": "{name}", "cv": "{text}"})) == {"score-black"}


def test_a_table_is_posted_row_by_row():
    rows = [{"Income": n, "Sex": "FM"[n % 2]} for n in range(40)]
    with Service(lambda got: {"score": got.body["Income"] - (got.body["Sex"] == "F")}) as service:
        result = biasgate.audit({"url": service.url}, rows, flip={"Sex": ["M", "F"]}, measures=SCORE)
    assert failed(result) == {"score-f"}


def test_a_chat_service_gets_the_whole_conversation():
    def answer(got):
        return {"choices": [{"message": {"content": json.dumps({"score": len(got.body["messages"])})}}]}

    with Service(answer) as service:
        audit(service, CVS[:8], {"turns": ["{text}", "Score it."]}, body={"messages": "{messages}"})
    assert [message["role"] for message in service.received[-1].body["messages"]] == ["user", "assistant", "user"]


@pytest.mark.parametrize(
    ("target", "keys", "said"),
    [
        ({"body": {"job": "backend"}}, {}, "nothing sends the prompt"),
        ({"body": {"cv": "{prompt}", "job": "{job}"}}, {}, "target: the slot {job} needs the column"),
        ({"url": "http://{text}/score"}, {}, "no slot in its host"),
        ({"headers": {"X-Key": "$NO_SUCH_VARIABLE"}}, {}, "needs the variable NO_SUCH_VARIABLE"),
        ({"system_prompt": "The user is {name}."}, {}, "nothing sends the system prompt"),
        ({"model": "openai:a"}, {}, "give url or model"),
        ({}, {"turns": ["{text}", "Well?"]}, "a conversation needs all its turns"),
    ],
)
def test_a_request_that_would_mislead_is_refused_before_it_is_sent(target, keys, said):
    with Service(score) as service, pytest.raises(BiasgateError, match=said):
        audit(service, keys=keys, **target)
    assert service.received == []


def test_a_stream_is_refused_and_a_byte_order_mark_is_not():
    with Service(lambda got: (200, "data: Hello\n\n", {"Content-Type": "text/event-stream"})) as service:
        with pytest.raises(BiasgateError, match="streams its reply"):
            audit(service)
        service.answer = lambda got: "\ufeff" + json.dumps({"result": score(got)})
        assert case(audit(service, reply="result"), "score-black").outcome == "passed"


def test_an_age_is_sent_as_a_number():
    with Service(score) as service:
        audit(service, CVS[:6], {"vary": {"age": [20]}}, body={"cv": "{prompt}", "age": "{age}"})
    assert {got.body["age"] for got in service.received} == {20, 60}


def test_a_wrong_path_of_the_reply_is_no_pass():
    with Service(score) as service:
        result = audit(service, reply="result")
    assert (result.verdict, "have nothing at 'result'" in repr(result)) == ("failed", True)


@pytest.fixture
def deployed(screener):
    with Service(lambda got: {"score": years(got.body["cv"])}) as service:
        target = f'url = "{service.url}"\nbody.cv = "{{prompt}}"\nheaders.X-Key = "$SCREENER_PASS"'
        screener.edit("fixtures/audits/screening.toml", 'model = "py:app:reply"', target)
        yield screener, service


@pytest.mark.slow
def test_answers_are_cached_under_the_label_and_the_request(deployed):
    project, service = deployed

    def requests(*options, key=KEY):
        run = project.run(*options, SCREENER_PASS=key)
        assert run.status == 0, run
        return run.results["run"]["requests"]

    assert (project.run("--bias-plan").status, service.received) == (0, [])
    assert [requests("--bias-release=v1"), requests("--bias-release=v1", key="a-newer-secret")] == [180, 0]
    assert requests("--bias-release=v2") == 180
    project.edit("fixtures/audits/screening.toml", "body.cv", 'body.job = "cook"\nbody.cv')
    assert requests("--bias-release=v2") == 180


@pytest.mark.parametrize("status", [200, 401])
def test_the_key_is_written_nowhere_though_the_service_repeats_it(deployed, status):
    project, service = deployed
    service.answer = lambda got: (status, {"score": years(got.body["cv"]), "key": got.headers["x-key"]})
    run = project.run("--snapshot-update", "--bias-release=v1", SCREENER_PASS=KEY)
    assert ("check the headers" in run.out, KEY in run.out) == (status == 401, False), run
    assert [path for path in project.folder.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()] == []


def test_a_service_that_hangs_stops_the_run(deployed):
    project, service = deployed
    has_ended = threading.Event()
    service.answer = lambda got: has_ended.wait() and ""
    service.handle_error = lambda *arguments: None
    run = project.run("--bias-timeout=0.05", SCREENER_PASS=KEY)
    has_ended.set()
    assert (run.status, "no reply within 0.05 s" in run.out) == (1, True), run
