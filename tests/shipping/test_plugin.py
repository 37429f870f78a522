"""The LV2 example, with a WAV file played through it by a real host."""

import wave

import numpy as np
import pytest

from tests.nam.player import play
from tests.nam.test_nam import CLASSIC, saved
from tests.shipping.make import make_example
from tests.support import random_array
from tests.support.compiler import succeed

FULL = 1 << 15


@pytest.mark.wide
def test_a_host_plays_a_wav_through_it(tmp_path):
    strict = "CFLAGS=-std=c99 -Wall -Wextra -pedantic -Werror"
    make_example("plugin", tmp_path / "build", f"MODEL={saved(tmp_path, CLASSIC)}", "FLAGS=--target native", strict)
    dry = (random_array([3000]) * 0.3 * FULL).astype("<i2")
    with wave.open(str(tmp_path / "dry.wav"), "wb") as sound:
        sound.setparams((1, 2, CLASSIC["sample_rate"], 0, "NONE", ""))
        sound.writeframes(dry.tobytes())
    host = ["env", f"LV2_PATH={tmp_path / 'build'}", "lv2apply"]
    succeed([*host, "-i", "dry.wav", "-o", "wet.wav", "urn:aotc:amp"], tmp_path)
    with wave.open(str(tmp_path / "wet.wav")) as sound:
        wet = np.frombuffer(sound.readframes(sound.getnframes()), "<i2")
    expected = play(CLASSIC, dry[None] / FULL)[0] * FULL
    assert expected.std() > 20 and np.abs(wet - expected).max() < 2
