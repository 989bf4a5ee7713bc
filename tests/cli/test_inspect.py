import numpy as np
import pytest
from matplotlib.image import imread
from scipy.io import savemat

from metaradar.cli.main import main

OUTSIDE_READER = """
import numpy as np
from metaradar.readers.source import Source

def read_raw(path, variable, cells=1):
    return Source(np.fromfile(path, np.complex64).reshape(-1, cells), axes=["pulses", "cells"], prf_hz=1234)
"""
IQ = (np.random.default_rng(0).normal(size=(200, 3, 2)) @ [1, 1j]).astype(np.complex64)


def test_it_reports_the_layout_the_units_and_the_faults(tmp_path, capsys):
    np.savez(tmp_path / "a.npz", echo=IQ * [1, 0, 1], prf_hz=1000, wavelength_m=0.03)
    main(["inspect", str(tmp_path / "a.npz"), "axes=[pulses,cells]", f"output={tmp_path}"])
    printed = " ".join(capsys.readouterr().out.split())
    for expected in ["6 x 3 cells x 32 pulses; 8 pulses left over", "1000 Hz", "7.5 m/s", "Dead cells 1 "]:
        assert expected in printed
    assert imread(tmp_path / "a.png").std() > 0.1


def test_an_ambiguous_file_fails_with_the_settings_to_choose_from(tmp_path):
    np.save(tmp_path / "a.npy", IQ)
    with pytest.raises(SystemExit, match=r"axes=\[pulses,cells\]"):
        main(["inspect", str(tmp_path / "a.npy"), f"output={tmp_path / 'out'}"])
    assert not (tmp_path / "out").exists()


def test_a_reader_from_outside_the_package_plugs_in_through_config(tmp_path, monkeypatch, capsys):
    (tmp_path / "outside_reader.py").write_text(OUTSIDE_READER)
    monkeypatch.syspath_prepend(tmp_path)
    IQ.tofile(tmp_path / "a.raw")
    arguments = ["inspect", str(tmp_path / "a.raw"), f"output={tmp_path}"]
    main([*arguments, "reader._target_=outside_reader.read_raw", "+reader.cells=3"])
    printed = capsys.readouterr().out
    assert "6 x 3 cells x 32 pulses" in printed
    assert "1234 Hz" in printed
    with pytest.raises(SystemExit, match="cannot import the reader"):
        main([*arguments, "reader._target_=outside_reader.missing"])


def test_a_built_in_reader_takes_its_settings(tmp_path, capsys):
    np.random.default_rng(0).integers(-99, 99, 2 * 8 * 4 * 16 * 2, dtype="<i2").tofile(tmp_path / "a.bin")
    settings = ["reader=dca1000", "reader.samples=16", "reader.chirps=8", "reader.lanes=2"]
    main(["inspect", str(tmp_path / "a.bin"), f"output={tmp_path}", *settings])
    assert "2 x 16 cells x 8 pulses" in capsys.readouterr().out


def test_a_cube_in_matlabs_usual_order_is_refused_until_its_axes_are_named(cli, capsys):
    amplitudes = np.random.default_rng(0).normal(size=(20, 1, 10, 2)) @ [1, 1j]
    savemat("cube.mat", {"cube": amplitudes * np.exp(0.1j * np.arange(16))[:, None], "prf": 800})
    assert "its cells look like slow time" in cli.error("inspect", "cube.mat")
    cli("inspect", "cube.mat", "axes=[cells,pulses,frames]")
    printed = capsys.readouterr().out
    assert "axes=" not in printed
    assert "0 to 0.2 s" in printed


def test_raw_samples_show_their_channel_sign_and_clipping(cli, capsys):
    codes = 2000 + 100 * np.random.default_rng(0).normal(size=(4, 3, 16, 32))
    codes[:, 2] = codes[:, 2].clip(max=2000)
    np.save("raw.npy", codes.astype("u2"))
    assert "axes=[frames,channels,pulses,samples]" in cli.error("inspect", "raw.npy")
    settings = ["axes=[frames,channels,pulses,samples]", "sample_rate_hz=2e6", "slope_hz_per_s=6.25e13"]
    cli("inspect", "raw.npy", *settings, "channel=2")
    printed = " ".join(capsys.readouterr().out.split())
    for expected in ["Channel 2 of 0 to 2", "4 x 16 cells", "0 to 2.248", "Doppler is receding", "Clipped 5"]:
        assert expected in printed
    cli("inspect", "raw.npy", *settings, "channel=all")
    assert "all 3: a uniform line" in capsys.readouterr().out


@pytest.mark.parametrize(("slope", "expected"), [(6.25e13, "0 to 2.248"), (62.5, "for FMCW slope_hz_per_s")])
def test_a_slope_without_a_unit_gives_ranges_only_if_it_must_be_in_hz_per_s(cli, capsys, slope, expected):
    savemat("raw.mat", {"adc": np.random.default_rng(0).normal(size=(32, 16, 4)), "fs": 2e6, "slope": slope})
    cli("inspect", "raw.mat", "axes=[samples,pulses,frames]")
    assert expected in capsys.readouterr().out
