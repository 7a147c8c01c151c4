"""From records to verdicts, by the rules in docs/plan.md."""
