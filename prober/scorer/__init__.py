"""From a run folder to figures and verdicts. The only definition of wrong, confidence and each denominator."""
