"""The default recogniser's statistics, on Gaussian embeddings whose answers are known."""

import numpy as np
import pytest
import torch
from scipy.special import expit
from scipy.stats import norm
from torch.nn.functional import pad

from metaradar.groups.calibration import fit_platt, label_probability
from metaradar.groups.learned.gallery import SHRINKAGE, Gallery
from metaradar.groups.learned.sightings import CONDITIONS, PARTS, Sightings
from metaradar.training.groups.calibration import error_correlation, leniency
from metaradar.training.groups.enrolment import prototype_loss

# Two vehicles, and three decoys far from them.
MEANS = torch.tensor([[0.5, 0, 0], [-0.5, 0, 0], [0, 0, 30], [0, 0, -30], [30, 0, 0]])


def views_of(means, views, seed):
    noise = torch.randn(len(means), views, 3, generator=torch.Generator().manual_seed(seed))
    return Sightings(pad(means[:, None] + noise, (0, CONDITIONS + PARTS + 1)))


@pytest.fixture(scope="module")
def gallery():
    labels = torch.arange(5).repeat(4000)
    kinds = views_of(views_of(torch.zeros(300, 3), 1, 1).embeddings[:, 0], 10, 2)
    return Gallery.fit(views_of(MEANS[labels], 1, 0), labels, kinds.embeddings, MEANS, -MEANS.square().sum(1) / 2)


@pytest.mark.parametrize("views", [1, 8])
def test_views_add_up_as_independent_evidence(gallery, views):
    label, _, evidence = gallery.classify(views_of(MEANS[:1].expand(4000, 3), views, 3), views)
    assert (label == 0).float().mean() == pytest.approx(norm.cdf(0.5 * views**0.5), abs=0.02)
    assert evidence[:, 0].sigmoid().mean() == pytest.approx(norm.cdf(0.5 * views**0.5), abs=0.02)


def test_a_stranger_is_rejected_from_many_views_and_named_once_enrolled(gallery):
    stranger = torch.tensor([[0, 1.5, 0]]).expand(1000, 3)

    def rejected(views):
        known, other = (gallery.classify(views_of(it, views, 4), views)[1] for it in (MEANS[[0, 1] * 500], stranger))
        return (other < known.quantile(0.1)).float().mean()

    assert rejected(1) < 0.5 < 0.9 < rejected(8)
    enrolled = gallery.with_vehicle(views_of(stranger[:10], 1, 5), 2)
    assert (enrolled.classify(views_of(stranger, 8, 6), 8)[0] == 2).float().mean() > 0.9


def test_a_stranger_may_lie_in_a_direction_that_no_made_up_kind_took():
    labels, spread = torch.arange(5).repeat(2000), torch.tensor([3.0, 0, 0])
    kinds = views_of(views_of(torch.zeros(2000, 3), 1, 1).embeddings[:, 0] * spread.sqrt(), 10, 2)
    fitted = Gallery.fit(views_of(MEANS[labels], 1, 0), labels, kinds.embeddings, MEANS, torch.zeros(5))
    assert fitted.spread.tolist() == pytest.approx([1 / (1 + SHRINKAGE)] * 3, rel=0.1)


def test_a_calibration_undoes_overconfidence():
    rng = np.random.default_rng(0)
    odds = rng.normal(1, 2, 20_000)
    platt = fit_platt(3 * odds[:, None], rng.random(len(odds)) < expit(odds))
    np.testing.assert_allclose(label_probability(3 * odds[:, None], platt), expit(odds), atol=0.02)


def test_the_correlation_of_errors_is_the_shared_part_of_their_variance():
    rng, labels = np.random.default_rng(0), np.arange(4000) % 2
    logits = 9 * labels[:, None, None] + rng.normal(size=(4000, 1, 2)) + 2 * rng.normal(size=(4000, 4, 2))
    assert error_correlation(logits, labels) == pytest.approx(1 / 5, abs=0.02)


def test_the_enrolment_loss_is_chance_for_one_blob_and_nothing_for_distant_classes():
    labels = torch.tensor([3, 7, 9]).repeat(200)
    assert prototype_loss(torch.zeros(600, 2), labels) == pytest.approx(np.log(3), abs=1e-3)
    assert prototype_loss(10.0 * labels[:, None], labels) < 1e-3


def test_leniency_brings_the_loss_at_the_threshold_back_to_its_share():
    scores = np.random.default_rng(0).random(10_000)
    assert (scores ** leniency(scores, 0.3, 0.01) < 0.3).mean() == pytest.approx(0.01, abs=2e-4)
    assert leniency(scores, 0.001, 0.01) == 1


def test_a_calibration_fitted_to_fewer_columns_reads_only_those():
    assert label_probability(np.array([[1.0, 9]]), np.array([2, 0.5])) == pytest.approx(expit(2.5))
