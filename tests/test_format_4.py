"""Models stored before the arbiter had all of today's inputs. Never write them again."""

from pathlib import Path

import numpy as np
import pytest
import torch

from metaradar import load_detector, load_recognizer
from metaradar.detection.weights import load_network, save_network
from metaradar.networks.scene import ARBITER_INPUTS
from metaradar.networks.storage import load_model

STORED = Path(__file__).parent / "format_4"
DETECTOR = STORED / "detector.safetensors"


def test_an_arbiter_answers_as_it_did_whatever_its_new_inputs_are(tmp_path):
    assert load_model(DETECTOR).version == 4
    generator = torch.Generator().manual_seed(0)
    old, new = torch.randn(8, 116, generator=generator), torch.randn(8, ARBITER_INPUTS - 116, generator=generator)
    save_network(tmp_path / "again.safetensors", *load_network(DETECTOR))
    for path in (DETECTOR, tmp_path / "again.safetensors"):
        odds = load_network(path)[0].scene.arbiter(torch.cat([new, old], 1)).tolist()
        assert odds == pytest.approx([-4.1462, -2.4794, -1.6653, 1.8744, 0.521, -6.2031, -3.8203, 10.2618], abs=1e-3)


def test_a_detector_finds_what_it_found():
    detected = load_detector(DETECTOR, pfa=1e-6).detect(np.load(STORED.with_name("format_1") / "scene.npy")).detected
    assert np.array_equal(detected, np.load(STORED.with_name("format_3") / "answers.npz")["default_statistic"] > 6)


def test_a_recogniser_answers_as_it_did():
    recognizer = load_recognizer(STORED / "recognizer_default.safetensors")
    labels, scores = zip(*recognizer.classify([1.0 * (np.arange(200) < n) for n in (30, 55)]), strict=True)
    assert (labels, scores) == (("car", "car"), pytest.approx((0.56121, 0.55929), abs=2e-5))
