"""A spectral post-filter as ONNX nodes, so that it goes into an export and any runtime applies it.

It scales the STFT of the vocoder's output by a gain for each mel band, which is linear in that frame's log mels and
in the vocoder's input. It also takes out the steady tones that upsamplers leave at multiples of the frame rate.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import onnx
import onnxruntime
from scipy.special import expit

from voicekiln.onnx_session import cpu_session, parsed_model

FFT_SIZE = 1024
BANDS, LOWEST_HZ, HIGHEST_HZ = 80, 40, 7700
FLOOR = 1e-5  # of a band's power
QUIET, FADE = -7.0, 1.5  # the log power at which the gain is halved, and the slope there
MOST_GAIN = 4.0  # in log power: 17 dB
SMOOTHING_FRAMES = 5  # a Hann window. Gains that change faster roughen the voice, and slower ones lose its likeness
TONES_ABOVE_HZ = 3000  # lower down, a steady harmonic may be the voice's
RUMBLE_HZ = (30, 70)  # what lies lower is an offset that comes and goes with the sounds
TONE_FRAMES, LEVEL_BINS = 31, 41  # Hann windows. With fewer frames it cuts notches, and with more it leaves lines
PREFIX = "post_filter/"

# The operators read alike in Piper's opset and in Kokoro's.
# Spectra are (real and imaginary, 1, bins, frames), with two frames for each of the vocoder's. A tone at a multiple of
# its frame rate has the same phase in every other one. Its mean there is weighted to the quiet frames, so that
# a loud sound does not ring on in its neighbours.
_GRAPH = """
<ir_version: 9, opset_import: ["": 15]>
post_filter (float[1, samples] sound, float[1, width, frames] hidden) => (float[1, samples] filtered) {{
    wave = Unsqueeze(sound, first)
    stacked = Conv<strides = [{hop}], pads = [{margin}, {margin}]>(wave, analysis)
    spectra = Reshape(stacked, as_spectra)
    squares = Mul(spectra, spectra)
    power = ReduceSum(squares, first)

    band_power = MatMul(bands, power)
    floored = Add(band_power, floor)
    log_mel = Log(floored)
    doubled = Resize<coordinate_transformation_mode = "asymmetric", nearest_mode = "floor">(hidden, , twice)
    beside = Unsqueeze(doubled, first)
    inputs = Concat<axis = 2>(log_mel, beside)
    product = MatMul(weight, inputs)
    raw_gains = Add(product, bias)
    smoothed = Conv<pads = [0, {half_smoothing}, 0, {half_smoothing}]>(raw_gains, smoothing)
    clipped = Clip(smoothed, least_gain, most_gain)
    mean_power = MatMul(over_bands, floored)
    level = Log(mean_power)
    above = Sub(level, quiet)
    sloped = Mul(above, fade)
    presence = Sigmoid(sloped)
    gains = Mul(clipped, presence)
    by_bin = MatMul(spread, gains)
    all_factors = Exp(by_bin)
    factors = Mul(all_factors, high_pass)

    nearby = Conv<pads = [{half_bins}, 0, {half_bins}, 0]>(power, over_bins)
    nearby_floored = Add(nearby, least_power)
    magnitude = Sqrt(nearby_floored)
    quietness = Reciprocal(magnitude)
    weighted = Mul(spectra, quietness)
    sums = Conv<dilations = [1, 2], pads = [0, {reach}, 0, {reach}]>(weighted, over_frames)
    totals = Conv<dilations = [1, 2], pads = [0, {reach}, 0, {reach}]>(quietness, over_frames)
    steady = Div(sums, totals)
    tones = Mul(steady, high)
    toneless = Sub(spectra, tones)

    scaled = Mul(toneless, factors)
    change = Sub(scaled, spectra)
    change_stacked = Reshape(change, as_stacked)
    change_wave = ConvTranspose<strides = [{hop}], pads = [{margin}, {margin}]>(change_stacked, synthesis)
    change_sound = Squeeze(change_wave, first)
    filtered = Add(sound, change_sound)
}}
"""


@dataclass(frozen=True, eq=False)
class PostFilter:
    rate: int
    frame: int  # samples for each of the vocoder's frames
    weights: np.ndarray  # (bands, bands + the vocoder's input width + 1), with the bias last

    @classmethod
    def neutral(cls, rate: int, frame: int, width: int) -> "PostFilter":
        """It only removes the tones."""
        return cls(rate, frame, np.zeros((BANDS, BANDS + width + 1), np.float32))

    def plus(self, weight: np.ndarray, bias: np.ndarray) -> "PostFilter":
        return replace(self, weights=(self.weights + np.column_stack([weight, bias])).astype(np.float32))

    def __call__(self, sound: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        """`hidden` is (frames, width)."""
        return self._session.run(None, {PREFIX + "sound": sound[None], PREFIX + "hidden": hidden.T[None]})[0][0]

    def log_mel(self, sound: np.ndarray) -> np.ndarray:
        """(frames, bands), as the graph computes it."""
        window = self._window()
        padded = np.pad(sound, self.frame * 3 // 4)
        frames = np.lib.stride_tricks.sliding_window_view(padded, len(window))[:: self.frame // 2]
        return np.log(np.square(np.abs(np.fft.rfft(frames * window, FFT_SIZE))) @ self._bands().T + FLOOR)

    def model(self, level: float = 1) -> onnx.ModelProto:
        """For sound `level` times as loud as it was fitted on. All its names begin with `PREFIX`."""
        sizes = {"hop": self.frame // 2, "margin": self.frame * 3 // 4, "half_smoothing": SMOOTHING_FRAMES // 2}
        text = _GRAPH.format(**sizes, half_bins=LEVEL_BINS // 2, reach=TONE_FRAMES - 1)
        return parsed_model(text, self._constants(level), PREFIX)

    @cached_property
    def _session(self) -> onnxruntime.InferenceSession:
        return cpu_session(self.model().SerializeToString())

    def _constants(self, level: float) -> dict[str, object]:
        window, bins = self._window(), FFT_SIZE // 2 + 1
        hz = np.fft.rfftfreq(FFT_SIZE, 1 / self.rate)[:, None]
        forward = np.fft.rfft(np.eye(len(window)), FFT_SIZE).T * window / level
        inverse = np.fft.irfft(np.concatenate([np.eye(bins), 1j * np.eye(bins)]))[:, : len(window)]
        return {
            "analysis": np.concatenate([forward.real, forward.imag])[:, None],
            "synthesis": (inverse * window * level / 1.5)[:, None],  # the squared windows add up to 1.5
            "first": [0],
            "over_bands": np.full((1, BANDS), 1 / BANDS),
            "as_spectra": [2, 1, bins, -1],
            "as_stacked": [1, 2 * bins, -1],
            "twice": [1.0, 1.0, 2.0],
            "bands": self._bands(),
            "spread": self._triangles().T / 2,  # from power to magnitude
            "weight": self.weights[:, :-1],
            "bias": self.weights[:, -1:],
            "smoothing": _hann_mean(SMOOTHING_FRAMES).reshape(1, 1, 1, -1),
            "floor": FLOOR,
            "least_gain": -MOST_GAIN,
            "most_gain": MOST_GAIN,
            "quiet": QUIET,
            "fade": FADE,
            "over_bins": _hann_mean(LEVEL_BINS).reshape(1, 1, -1, 1),
            "over_frames": _hann_mean(TONE_FRAMES).reshape(1, 1, 1, -1),
            "least_power": 1e-7,
            "high": 1.0 * (hz > TONES_ABOVE_HZ),
            "high_pass": np.interp(hz, RUMBLE_HZ, [0, 1]),
        }

    def _window(self) -> np.ndarray:
        return np.hanning(2 * self.frame + 1)[:-1].astype(np.float32)

    def _triangles(self) -> np.ndarray:
        hz, edges = np.fft.rfftfreq(FFT_SIZE, 1 / self.rate), _edges_hz()
        return np.stack([np.interp(hz, edges[at : at + 3], [0, 1, 0]) for at in range(BANDS)]).astype(np.float32)

    def _bands(self) -> np.ndarray:
        triangles = self._triangles()
        return triangles / triangles.sum(axis=1, keepdims=True)


def centres_hz() -> np.ndarray:
    return _edges_hz()[1:-1]


def presence(log_mel: np.ndarray) -> np.ndarray:
    """The share of its gain that each frame gets."""
    return expit((np.log(np.exp(log_mel).mean(axis=1)) - QUIET) * FADE)


def _edges_hz() -> np.ndarray:
    """On HTK's mel scale."""
    return np.geomspace(700 + LOWEST_HZ, 700 + HIGHEST_HZ, BANDS + 2) - 700


def _hann_mean(length: int) -> np.ndarray:
    window = np.hanning(length + 2)[1:-1]
    return window / window.sum()
