"""A small recogniser stored before the encoder judged neighbours as one, with a bus enrolled. Never write it again."""

from pathlib import Path

import numpy as np
import pytest

from metaradar import load_recognizer

MODEL = Path(__file__).parent / "format_3" / "recognizer_default.safetensors"


@pytest.mark.parametrize(
    ("vehicles", "expected"),
    [
        ([("truck", -8, -5), ("car", 6, 5)], [(591.62, -4.8, 0.9939, 0.6864), (606.11, 5.42, 0.989, 0.6703)]),
        ([("bus", 0, 0)], [(600.69, 0.18, 0.9964, 0.9827)]),
    ],
)
def test_it_answers_as_it_did(simulate, tmp_path, vehicles, expected):
    load_recognizer(MODEL).save(tmp_path / "again.safetensors")
    for recognizer in map(load_recognizer, (MODEL, tmp_path / "again.safetensors")):
        scene = recognizer.recognize(**simulate(vehicles, 3, snr_db=18))[0]
        assert [each.label for each in scene] == [name for name, *_ in vehicles]
        found = [(each.range_m, each.cross_range_m, each.score, each.probability) for each in scene]
        # Joined findings are now placed at their centre of mass.
        np.testing.assert_allclose(
            np.array(found)[:, :2], np.array(expected)[:, :2], atol=0.006 if len(found) > 1 else 0.6
        )
        np.testing.assert_allclose(np.array(found)[:, 2:], np.array(expected)[:, 2:], atol=0.015)


def test_it_still_enrols():
    recognizer, profiles = load_recognizer(MODEL), [1.0 * (np.arange(200) < cells) for cells in (8, 12)]
    recognizer.enrol("cart", profiles)
    assert recognizer.classify(profiles)[0][0] == "cart"
