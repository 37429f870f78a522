-- TensorFlow Lite's Fourier transform, and the operators that make its result real.
language(1)

local define = import "define"
local tflite = import "tflite"

tflite.operator "RFFT2D" {
  doc = "A one-sided DFT along the last axis, and a whole one along the axis before it.",
  inputs = "x lengths",
  complex = true,
  expand = function(n)
    local lengths, rank = define.values(n.lengths, "fft_length"), n.x.rank
    check(#lengths == 2 and rank >= 2 and not n.complex_inputs, "needs a real matrix and two lengths")
    local rows = DFT { Unsqueeze { n.x, { -1 } }, lengths[2], rank - 1, onesided = 1 }
    return lengths[1] == 1 and n.x:dim(-2) == 1 and rows or DFT { rows, lengths[1], rank - 2 }
  end,
}

local parts = {
  COMPLEX_ABS = { "The magnitude.", function(re, im) return Sqrt { re * re + im * im } end },
  IMAG = { "The imaginary part.", function(_, im) return im end },
  REAL = { "The real part.", function(re) return re end },
}
for name, part in pairs(parts) do
  tflite.operator(name) {
    doc = part[1],
    inputs = "z",
    complex = true,
    expand = function(n)
      check(n.complex_inputs, "needs a complex input")
      return part[2](tflite.parts(n.z))
    end,
  }
end
