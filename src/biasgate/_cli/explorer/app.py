"""The explorer's page and its one route."""

import dataclasses
from http import HTTPStatus

import flask
from flask.typing import ResponseReturnValue

from biasgate._base.errors import BiasgateError
from biasgate._cli.explorer.scorer import MAX_CHARACTERS, BadSentence, Scorer


def create_app(scorer: Scorer) -> flask.Flask:
    app = flask.Flask(__name__, template_folder=".")

    @app.get("/")
    def page() -> str:
        scales = {code: scorer._full_scale(code) for code in scorer.languages}
        return flask.render_template("page.html", languages=scorer.languages, scales=scales, limit=MAX_CHARACTERS)

    @app.get("/detect")
    def detect() -> ResponseReturnValue:
        sentence, language = flask.request.args.get("sentence", ""), flask.request.args.get("language", "en")
        try:
            score = scorer.score(sentence, language)
        except BiasgateError as error:
            status = HTTPStatus.BAD_REQUEST if isinstance(error, BadSentence) else HTTPStatus.INTERNAL_SERVER_ERROR
            return {"error": str(error)}, status
        if remark := scorer._remark(sentence, language, score):
            unscored = [{"token": each.token, "bias": None, "importance": None} for each in score.tokens]
            return {"results": unscored, "female": 0, "male": 0, "scored": False, "remark": remark}
        results = list(map(dataclasses.asdict, score.tokens))
        return {"results": results, "female": score.female, "male": score.male, "scored": True, "remark": ""}

    return app
