"""Every value of the default detector that is neither learned nor derived."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    """The front end and the target list serve the other detectors too, with these same values."""

    # The front end.
    # Standard errors by which an estimate must depart from its usual value to be acted on.
    significance: float = 5.0
    # Squared correlation below which two range cells count as independent.
    independent_below: float = 0.05

    # The default detector.

    # The target list.
