import numpy as np
import pytest

from metaradar.errors import InputError
from metaradar.readers.recording import open_recording

SERIES = (np.random.default_rng(0).normal(size=(256, 2)) @ [1, 1j]).round(4)


def write(tmp_path, header, row, series=SERIES):
    path = tmp_path / "a.csv"
    path.write_text(header + "".join(row.format(n=n, i=z.real, q=z.imag) + "\n" for n, z in enumerate(series)))
    return path


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("", " {i:.7e} {q:.7e}"),
        ("", "{i},{q}"),
        ("Sea clutter, run 3 of the day\n\n", "{i}\t{q}"),
        ("# Sea clutter\n", "{i} {q}"),
        ("# PRF 1000\n", "{i} {q}"),
        ("#PRF 1000\n", "{i} {q}"),
        ("% PRF,1000\n", "{i},{q}"),
        ("I,Q\n", "{i},{q}"),
        ("Q;I\n", "{q};{i}"),
        ("# Q I\n", "{q} {i}"),
        ("time,Real,Imag,note\n", "{n},{i},{q},fine"),
        ("t (s),I (V),Q (V)\n", "{n},{i},{q}"),
        (",i,q\n", "{n},{i},{q}"),
        ("Channel I,Channel Q\n", "{i},{q}"),
        ("cell,i,q\n", "7,{i},{q}"),
        ("", " ({i}{q:+}j)"),
        ("", "{i}{q:+}i"),
        ("n,echo\n", "{n},{i}{q:+}i"),
    ],
)
def test_one_series_however_it_is_written(tmp_path, header, row):
    iq = open_recording(write(tmp_path, header, row)).read()
    np.testing.assert_array_equal(iq, SERIES.astype(np.complex64).reshape(8, 1, 32))


@pytest.mark.parametrize("header", ["", "i0,q0,i1,q1\n"])
def test_several_cells_side_by_side_need_their_axes(tmp_path, header):
    path = write(tmp_path, header, "{i},{q},{q},{i}")
    with pytest.raises(InputError, match=r"axes=\[pulses,cells,iq\]"):
        open_recording(path)
    iq = open_recording(path, axes=["pulses", "cells", "iq"]).read()
    np.testing.assert_allclose(iq[:, 1].ravel(), 1j * SERIES.conj(), rtol=1e-6)


def test_columns_are_chosen_by_name_or_number(tmp_path):
    for header, variable in [("n,a,b\n", ["A", "B"]), ("", [1, 2])]:
        iq = open_recording(write(tmp_path, header, "{n},{i},{q}"), variable=variable).read()
        np.testing.assert_allclose(iq.ravel(), SERIES, rtol=1e-6)


@pytest.mark.parametrize(
    ("header", "row", "message"),
    [
        ("price,volume\n", "{i},{q}", r"variable=\[I,Q\] from: price, volume"),
        ("", "{n},{i},{q}", r"variable=\[I,Q\] from: 0, 1, 2"),
        ("", "{n},{i}", "does not hold I and Q"),
        ("", "{i}", "no IQ samples"),
        ("", "some words", "no IQ samples"),
        ("cell,i,q\n", "{n},{i},{q}", "line 3: the rows mix cells"),
        ("I,Q,I,Q\n", "{i},{q},{q},{i}", "two columns named 'i'"),
        ("0.5,oops\n", "{i},{q}", "line 1: expected a finite number, found 'oops'"),
        ("#DIV/0!,0.5\n", "{i},{q}", "line 1: expected a finite number"),
        (",0.5\n", "{i},{q}", "line 1: expected a finite number"),
        ("i,q\n0.5,nan\n", "{i},{q}", "line 2: expected a finite number"),
        ("i,q\n0.5\n", "{i},{q}", "line 2: expected a finite number"),
    ],
)
def test_other_text_is_refused_with_the_cause(tmp_path, header, row, message):
    with pytest.raises(InputError, match=message):
        open_recording(write(tmp_path, header, row))
