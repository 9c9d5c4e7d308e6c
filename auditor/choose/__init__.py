"""Which package fits a system. See docs/choosing.md."""

from auditor.choose.answer import Answer, choose
from auditor.choose.demands import Demands
from auditor.choose.offers import Offer

__all__ = ["Answer", "Demands", "Offer", "choose"]
