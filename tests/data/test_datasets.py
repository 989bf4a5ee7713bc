import pytest
import torch
from torch.utils.data import DataLoader

from metaradar.data.datasets import ClutterDataset, VehicleDataset
from metaradar.dsp.doppler import steering


def test_a_target_has_its_stated_doppler_and_strength():
    batch = next(iter(DataLoader(ClutterDataset("noise", frames=2, scnr_db=(30, 30)), batch_size=40)))
    output = (batch["iq"][:, -1, 1] * steering(batch["doppler"], 32).conj()).mean(-1).abs()
    assert 10 < batch["target"].sum() < 30
    assert output.tolist() == pytest.approx((batch["target"] * 10**1.5).tolist(), abs=0.6)


@pytest.mark.parametrize("make", [ClutterDataset, lambda **options: VehicleDataset(views=100, **options)])
def test_an_item_depends_on_its_index_and_seed_alone(make):
    items = list(make(length=3))
    torch.testing.assert_close(items[2], make(length=9)[2], rtol=0, atol=0)
    first = [next(iter(each.values())) for each in (*items, make(seed=1)[0])]
    assert len(items) == 3 and not any(torch.equal(first[0], each) for each in first[1:])
