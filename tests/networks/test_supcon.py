import pytest
import torch
from pytorch_metric_learning.losses import SupConLoss
from pytorch_metric_learning.reducers import AvgNonZeroReducer

from metaradar import InputError
from metaradar.networks.supcon import supcon_loss


def batch(seed, samples=40, classes=12):
    generator = torch.Generator().manual_seed(seed)
    embeddings = torch.randn(samples, 6, dtype=torch.float64, generator=generator, requires_grad=True)
    return embeddings, torch.randint(classes, (samples,), generator=generator)


@pytest.mark.parametrize("seed", range(5))
def test_loss_and_gradient_match_pytorch_metric_learning(seed):
    embeddings, labels = batch(seed)
    ours, theirs = (
        supcon_loss(embeddings, labels, 0.1),
        SupConLoss(0.1, reducer=AvgNonZeroReducer())(embeddings, labels),
    )
    assert torch.allclose(ours, theirs)
    assert torch.allclose(*(torch.autograd.grad(loss, embeddings)[0] for loss in (ours, theirs)))


def test_equation_11_has_only_negatives_below_the_line():
    embeddings, labels = batch(0, 12, 3)
    similarity = (torch.cosine_similarity(embeddings[:, None], embeddings, dim=-1) / 0.5).exp()
    terms = [
        -(similarity[i, (labels == label) & (torch.arange(12) != i)] / similarity[i, labels != label].sum())
        .log()
        .mean()
        for i, label in enumerate(labels)
    ]
    assert torch.allclose(supcon_loss(embeddings, labels, 0.5, negatives_only=True), torch.stack(terms).nanmean())


@pytest.mark.parametrize("negatives_only", [False, True])
def test_finite_with_one_sample_classes_and_a_tiny_temperature(negatives_only):
    embeddings = batch(0, 6)[0].detach().float().requires_grad_()
    loss = supcon_loss(embeddings, torch.tensor([0, 0, 1, 2, 3, 4]), 1e-6, negatives_only)
    assert loss.isfinite() and torch.autograd.grad(loss, embeddings)[0].isfinite().all()


def test_no_positive_pair_is_an_error():
    with pytest.raises(InputError, match="two samples of one class"):
        supcon_loss(torch.eye(3), torch.arange(3))
