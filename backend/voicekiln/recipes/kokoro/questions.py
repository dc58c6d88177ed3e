"""A rise in pitch at the end of a question, as ONNX nodes. Kokoro's predictor ends "?" as it ends "."."""

import onnx

from voicekiln.onnx_session import parsed_model

# These can mark a question by a final rise alone. English marks it by word order too, and many of its questions fall.
RISING_LANGUAGES = ("es", "fr", "it")
RISE_FRAMES = 24  # 0.3 s, about the last syllable
HOLD_FRAMES = 8  # of those, at the peak: the last frames are too faint to carry it
PEAK_SEMITONES = 5  # over the phrase's mean pitch
SPEECH_ENERGY_RANGE = 4  # under the loudest frame's; the pitch curve runs on into the silence after the last sound
VOICING_HZ = (20, 50)  # the curve passes through these between about 0, where it is unvoiced, and a real pitch

_GRAPH = """
<ir_version: 9, opset_import: ["": 20]>
question (float[1, 1, frames] pitch, float[1, 1, frames] energy, int64[1, ids] input_ids)
    => (float[1, 1, frames] raised) {
    last_id = Gather<axis = 1>(input_ids, before_pad)
    is_question = Equal(last_id, question_id)
    question = Cast<to = 1>(is_question)

    above_unvoiced = Sub(pitch, unvoiced_hz)
    raw_voicing = Div(above_unvoiced, voicing_range_hz)
    voicing = Clip(raw_voicing, zero, one)
    loudest = ReduceMax(energy)
    least_energy = Sub(loudest, energy_range)
    is_loud = Greater(energy, least_energy)
    loud = Cast<to = 1>(is_loud)
    speech = Mul(voicing, loud)

    speech_pitch = Mul(speech, pitch)
    pitch_sum = ReduceSum(speech_pitch)
    speech_frames = ReduceSum(speech)
    divisor = Max(speech_frames, one)
    mean_pitch = Div(pitch_sum, divisor)
    peak = Mul(mean_pitch, peak_ratio)
    gap = Sub(peak, pitch)
    shortfall = Relu(gap)

    frames_left = CumSum<reverse = 1, exclusive = 1>(speech, time_axis)
    frames_risen = Sub(rise_frames, frames_left)
    raw_ramp = Div(frames_risen, ramp_frames)
    ramp = Clip(raw_ramp, zero, one)
    voiced_ramp = Mul(ramp, voicing)
    weight = Mul(voiced_ramp, question)
    rise = Mul(weight, shortfall)
    raised = Add(pitch, rise)
}
"""


def question_rise(question_id: int) -> onnx.ModelProto:
    """From the predicted pitch in Hz, the energy and the ids to the pitch. A rise that the voice has learned stays."""
    numbers = {
        "zero": 0,
        "one": 1,
        "unvoiced_hz": VOICING_HZ[0],
        "voicing_range_hz": VOICING_HZ[1] - VOICING_HZ[0],
        "energy_range": SPEECH_ENERGY_RANGE,
        "peak_ratio": 2 ** (PEAK_SEMITONES / 12),
        "rise_frames": RISE_FRAMES,
        "ramp_frames": RISE_FRAMES - HOLD_FRAMES,
    }
    integers = {"before_pad": -2, "question_id": question_id, "time_axis": 2}
    return parsed_model(_GRAPH, {name: float(value) for name, value in numbers.items()} | integers, "question/")
