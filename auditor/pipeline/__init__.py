"""From a version or from paths to a report: plan, read, identify, judge."""
