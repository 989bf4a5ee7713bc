"""The values of the default detector that were chosen by trial. Sizes and constants of one part stand in its file."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    """The front end and the target list serve the other detectors too, with these same values."""

    # The front end.
    # Standard errors by which an estimate must depart from its usual value to be acted on.
    significance: float = 5.0
    # Squared correlation below which two range cells count as independent.
    independent_below: float = 0.05
    # Order of the autoregressive model of slow time, as a part of the pulses.
    order_share: float = 0.5
    # Live cells needed to tell a fault from an echo. With fewer, only exact zeros are mended.
    least_cells: int = 4

    # The default detector.
    # Resolution cells in a window of range context. What fills more than half of one is clutter.
    context_cells: int = 24
    # The part of all cells that is modelled again at each review, beside one run of neighbours.
    modelled_part: float = 0.03
    # The censor's log odds from which a cell counts as holding a target, and not a spike.
    least_odds: float = 3.0
    # The encoder sees frames with a peak whose evidence may pass this.
    screen_power: float = 7.25
    # Standard deviations by which spiky clutter's level may lie below its model, as the screen must allow for.
    level_deviations: float = 3.5
    # The marginal test's false alarms, relative to the encoder's, are the censor's odds over `least_odds`, up to this.
    most_share: float = 100.0
    # Further false alarms spent on each Doppler inside the clutter, where a decibel costs the most target power.
    hard_zone_bonus: float = 3.0
    # The same in spiky clutter for frames louder than usual, in calm ones targets being plain anyway.
    loud_frame_bonus: float = 0.85
    # False alarms spent on a target shared with one neighbour, and the most that their evidence may differ by.
    pair_share: float = 0.2
    pair_ratio: float = 4.0
    # The statistic whose crossings are counted in the recording, and the number that the trained tail counts as.
    counted_level: float = 1.5
    trusted_crossings: float = 30.0

    # The target list.
    # A peak ends where its echo is this much lower. A point falls by 9.5 dB within a resolution cell under any window.
    peak_edge_db: float = 7.5
    # Ripple and noise may raise a sidelobe to this many times the amplitude around it, plus as many of the noise's.
    sidelobe_margin: float = 2.5
    # Resolution cells without an echo that may lie inside one target.
    longest_gap: float = 3.0
    # Cycles per pulse that may lie between two peaks of one target.
    widest_spread: float = 0.25
