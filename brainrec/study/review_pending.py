"""Stands in until study/review.py exists."""

try:
    from brainrec.study.review import ReviewSettings, review
except ModuleNotFoundError:
    from brainrec.study.config_types import Section as ReviewSettings

    def review(*_, **__):
        return {}
