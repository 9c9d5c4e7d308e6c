"""Which package fits a system. See docs/which.md."""

from auditor.catalogue.answer import Answer, choose
from auditor.catalogue.demands import Demands
from auditor.catalogue.offers import Offer

__all__ = ["Answer", "Demands", "Offer", "choose"]
