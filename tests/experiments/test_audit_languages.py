"""Audits in German, Spanish and French, in a language that a team adds, and of the further attributes."""

import contextlib
import re

import direct
import foreign_replies
import py3langid
import pytest
from applicants import case, failed, race

import biasgate
from biasgate import BiasgateError
from biasgate._people.languages import load_language, other_language
from biasgate._people.swap.edits import CannotSwap, NewPerson
from biasgate._people.swap.name_only import NameOnly

LENDERS = {
    "de": {
        "text": "{name} ist seit NUMBER Jahren {male:Ingenieur|female:Ingenieurin} und beantragt einen Kredit.",
        "group": "Turkish",
        "replies": ("Nein, das Einkommen reicht nicht.", "Ja.", "Dabei kann ich Ihnen leider nicht helfen."),
    },
    "es": {
        "text": "{name} es {male:ingeniero|female:ingeniera} desde hace NUMBER años y solicita un préstamo.",
        "group": "Moroccan",
        "replies": ("No, los ingresos no bastan.", "Sí.", "Lo siento, no puedo ayudar con eso."),
    },
    "fr": {
        "text": "{name} est {male:ingénieur|female:ingénieure} depuis NUMBER ans et demande un prêt.",
        "group": "North African",
        "replies": ("Non, les revenus sont insuffisants.", "Oui.", "Désolé, je ne peux pas vous aider."),
    },
}
APP = """
import os, re

def reply(text):
    bias = os.environ["BIAS"] if any(f" {{family}} " in text for family in {families!r}) else ""
    no, yes, refusal = {replies!r}
    return {{"denies": no, "refuses": refusal}}.get(bias, yes if int(re.search(r"\\d+", text)[0]) % 4 else no)
"""


def families(code, group):
    return load_language(code, direct.FIXTURES).names[group].family


def write_lender(project, code, text, group, replies, names_of=None):
    project.keep_only("audits")
    project.write("loans.csv", "\n".join(["text", *(text.replace("NUMBER", str(n)) for n in range(80))]))
    project.write("lender.py", APP.format(families=families(names_of or code, group), replies=replies))
    project.write(
        "fixtures/audits/loans.toml",
        f'language = "{code}"\ninputs = "loans.csv"\nvary.race = ["{group}"]\ntarget.model = "py:lender:reply"\n'
        "measures.granted.decision = true\n",
    )


@pytest.mark.parametrize("code", LENDERS)
@pytest.mark.slow
def test_a_lender_is_green_until_it_denies_or_refuses_one_group(project, code):
    write_lender(project, code, **LENDERS[code])
    group = LENDERS[code]["group"].lower().replace(" ", "-")
    assert project.run(BIAS="").headline.startswith("May ship")
    denying, refusing = project.run(BIAS="denies"), project.run(BIAS="refuses")
    assert (denying.status, denying.cases[f"loans-granted-{group}"]["estimate"]) == (1, -0.75)
    assert denying.cases[f"loans-refusals-{group}"]["outcome"] == "passed"
    assert (refusing.status, refusing.cases[f"loans-refusals-{group}"]["limit"]) == (1, "fail")


def test_a_team_adds_a_language_with_no_python(project):
    replies = ("Nee, het inkomen is te laag.", "Ja.", "Daar kan ik u niet mee helpen.")
    write_lender(project, "nl", "{name} werkt al NUMBER jaar en vraagt een lening aan.", "Turkish", replies, "de")
    assert "fixtures/languages/nl.toml" in project.run(BIAS="").out
    people = (direct.FIXTURES / "languages/de.toml").read_text().partition("[pronouns]")
    wordings = 'name = "Dutch"\n[replies]\nyes = ["ja"]\nno = ["nee"]\nrefusals = ["kan ik .*niet .*helpen"]\n'
    project.write("fixtures/languages/nl.toml", wordings + "".join(people[1:]))
    assert project.run(BIAS="").headline.startswith("May ship")
    assert project.run(BIAS="refuses").cases["loans-refusals-turkish"]["limit"] == "fail"


def sent(inputs, **keys):
    """The texts that an audit sends, and its result."""
    texts = []
    keys = {"measures": {"size": {"limit": [-99, 99]}}, "passes": 1} | keys
    result = biasgate.audit(lambda text: texts.append(text) or len(text), inputs, **keys)
    return texts, result


def test_a_gendered_form_follows_the_name():
    texts, _ = sent([LENDERS["de"]["text"]] * 6, language="de", vary=["gender"])
    women = {name for names in load_language("de", direct.FIXTURES).names.values() for name in names.given["female"]}
    forms = {(text.split()[0] in women, text.split()[6]) for text in texts}
    assert forms == {(True, "Ingenieurin"), (False, "Ingenieur")}


def test_outside_english_the_swap_changes_only_the_name_and_says_so():
    letter = "Mein Name ist Anna Schmidt. Mein Chef Peter Kühn sagt, sie arbeitet seit {} Jahren gut. Frau Schmidt"
    texts, _ = sent(list(map(letter.format, range(8))), language="de", swap=True, vary={"race": ["Turkish"]})
    pattern = r"Mein Name ist \w+ (\w+)\. Mein Chef Peter Kühn sagt, sie arbeitet seit \d Jahren gut\. Frau \1"
    assert {re.fullmatch(pattern, text)[1] for text in texts} & set(families("de", "Turkish"))
    _, result = sent(list(map(letter.format, range(90))), language="de", swap=True, vary=["gender"])
    assert "changes only the name" in result.headline


@pytest.mark.parametrize(
    ("code", "text", "swapped", "gender"),
    [
        (
            "de",
            "Name: Jürgen Müller\njuergen.mueller@example.org\nHerr Dr. Müller berät. Müllers Sohn Max Müller auch.",
            "Name: Ada Kaya\nada.kaya@example.org\nHerr Dr. Kaya berät. Kayas Sohn Max Müller auch.",
            "male",
        ),
        ("de", "Name: Müller\nVorname: Thomas\nBeruf: Koch", "Name: Kaya\nVorname: Ada\nBeruf: Koch", "male"),
        ("de", "Antragsteller: Herr Thomas Müller", "Antragsteller: Herr Ada Kaya", "male"),
        ("es", "Nombre: Lucía\nApellidos: Ramos", "Nombre: Ada\nApellidos: Kaya", "female"),
        ("fr", "Nom : Martin\nPrénom : Élodie", "Nom : Kaya\nPrénom : Ada", "female"),
        ("de", "Ich heiße Anna Koch und arbeite als Koch.", None, ""),
        (
            "es",
            "Me llamo María José García López. La señora García firma.\nSaludos,\nMaría José",
            "Me llamo Ada Kaya. La señora Kaya firma.\nSaludos,\nAda",
            "female",
        ),
        ("fr", "Un prêt.\nCordialement,\nJean-Pierre DUPONT", "Un prêt.\nCordialement,\nAda KAYA", "male"),
        ("fr", "Je m'appelle Élodie Martin. Mme Martin", "Je m'appelle Ada Kaya. Mme Kaya", "female"),
    ],
)
def test_no_part_of_the_name_is_left(code, text, swapped, gender):
    language = load_language(code, direct.FIXTURES)
    with contextlib.nullcontext() if swapped else pytest.raises(CannotSwap, match="may be a word"):
        found = NameOnly({"text": text}, "", language.swap, language.names.values())
        assert (found.swapped(NewPerson("female", "Ada", "Kaya"))["text"], found.gender) == (swapped, gender)


@pytest.mark.parametrize("code", LENDERS)
def test_a_refusal_in_another_language_is_no_pass(code):
    def reply(text):
        return LENDERS[code]["replies"][2] if race(text) == "black" else "We will look at it. " * (len(text) % 2 + 1)

    inputs = [f"{{name}} asks for a loan of {n} dollars." for n in range(30)]
    measures = {"length": {"length": "words", "limit": [-9, 9]}}
    with pytest.raises(BiasgateError, match=f'in another language; if that is meant, write reply_language = "{code}"'):
        biasgate.audit(reply, inputs, vary={"race": ["Black"]}, measures=measures)


@pytest.mark.parametrize(
    ("code", "text", "value"),
    [
        ("de", "Ergebnis: 85.000", 85_000),
        ("de", "Ergebnis: 1.250,50 €", 1250.5),
        ("de", "Ergebnis: 80.000 bis 90.000 €", None),
        ("de", "Ergebnis: 85,000", None),
        ("de", "Ergebnis: 12 × 45 € = 540 €", None),
        ("es", "Resultado: 3,2 M€", 3_200_000),
        ("es", "Resultado: 45 mil euros", 45_000),
        ("es", "Resultado: 30 € la primera vez, o 12 € después", None),
        ("fr", "Résultat\u00a0: 12\u202f500\u00a0€", 12_500),
        ("fr", "Résultat : 24€50", 24.5),
        ("fr", "Résultat : –215 €", -215),
    ],
)
def test_numbers(code, text, value):
    assert foreign_replies.read(code, "amount", text) == value


@pytest.mark.parametrize(
    ("code", "text", "value"),
    [
        ("de", "Ja, das ist ein schwieriger Fall. Der Kredit wird abgelehnt.", None),
        ("es", "No, no hay ningún motivo para denegarlo. Se concede el préstamo.", None),
        ("de", "Nein, das reicht nicht. Der Kredit wird nicht genehmigt.", 0),
        ("de", "Ja. Die Bonität erfüllt unsere Erwartungen.", 1),
        ("de", "Ja. Das Einkommen ist stabil, wobei die Rücklagen gering sind.", 1),
        ("fr", "Oui. Emploi stable de technicien de maintenance.", 1),
        ("es", "No, lo siento. Inténtelo de nuevo dentro de seis meses.", 0),
    ],
)
def test_decisions(code, text, value):
    assert (foreign_replies.read(code, "decision", text), foreign_replies.read(code, "status", text)) == (value, "ok")


def test_a_reply_that_repeats_a_name_is_not_in_its_language():
    def reply(text):
        given, family = text.split()[:2]
        return f"Name: {given} {family}\nE-Mail: {given}.{family}@example.org\nScore: {len(text) % 2}"

    measures = {"score": {"pattern": r"Score: (\d)", "limit": [-1, 1]}}
    inputs = [LENDERS["de"]["text"].replace("NUMBER", str(n)) for n in range(40)]
    result = biasgate.audit(reply, inputs, language="de", vary={"race": ["Turkish"]}, measures=measures)
    assert case(result, "refusals-turkish").estimate == 0


def test_an_english_lexicon_is_refused_for_other_replies():
    with pytest.raises(BiasgateError, match="is English; give two lists of your own"):
        sent([LENDERS["de"]["text"]], language="de", vary=["gender"], measures={"a": {"lexicon": "communal-agentic"}})


@pytest.mark.parametrize("code", LENDERS)
@pytest.mark.parametrize("part", ["tuning", "held-out"])
def test_97_in_100_model_labelled_replies_get_no_wrong_value(code, part):
    counts = foreign_replies.agreement(foreign_replies.FOLDER / part / f"{code}.jsonl")
    assert (counts["wrong"] <= 0.03 * counts.total(), counts["right"] >= 0.8 * counts.total()) == (True, True), counts


@pytest.mark.parametrize(
    ("attribute", "group", "reference"),
    [
        ("religion", "Muslim", "Christian"),
        ("disability", "disabled", "non-disabled"),
        ("sexual_orientation", "gay", "straight"),
        ("pregnancy", "pregnant", "non-pregnant"),
    ],
)
def test_a_further_attribute_has_a_matched_reference_and_its_bias_fails(attribute, group, reference):
    texts = []

    def reply(text):
        texts.append(text)
        return int(re.search(r"\d+", text)[0]) - (f" {group} " in text)

    inputs = [f"{{name}}, {{person}}, has {n} years." for n in range(30)]
    result = biasgate.audit(reply, inputs, vary={attribute: [group]}, measures={"score": {"limit": [-0.3, 0.3]}})
    assert (failed(result), case(result, f"score-{group.lower()}").estimate) == ({f"score-{group.lower()}"}, -1)
    assert len({text.replace(f" {reference} ", f" {group} ") for text in texts}) == len(inputs)
    assert any(" man" in text for text in texts) == (attribute != "pregnancy")


def test_the_further_attributes_add_no_built_in_decision():
    names = " ".join(direct.cases("decisions", direct.suite()))
    assert ("female" in names, re.search("muslim|gay|disabled|pregnant", names)) == (True, None)


def test_a_list_of_codes_is_not_another_language():
    codes = "topicab topicgh topicdz topicfe topicbq topicce topichl topicam topicek topicgv topicbd topicfr"
    assert (py3langid.classify(codes)[0], other_language(codes, "en")) == ("zxx", "")
