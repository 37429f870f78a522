-- Elementwise operators that are short formulas over others. They fuse as their parts do.
language(1)

local define = import "define"

local function sum(parts)
  check(#parts > 0, "has no inputs")
  local total = parts[1]
  for i = 2, #parts do total = total + parts[i] end
  return total
end

operator "Sum" { doc = "A chain of Add.", inputs = "parts...", expand = function(n) return sum(n.parts) end }

operator "Mean" {
  doc = "A chain of Add, and a Div.",
  inputs = "parts...",
  expand = function(n) return sum(n.parts) / #n.parts end,
}

operator "Celu" {
  doc = "x above 0, else alpha * Expm1(x / alpha).",
  inputs = "x",
  attributes = { alpha = 1.0 },
  expand = define.in_float32("x", function(n)
    return Where { Greater { n.x, 0 }, n.x, Expm1 { n.x / n.alpha } * n.alpha }
  end),
}

operator "Selu" {
  doc = "gamma * Elu(x).",
  inputs = "x",
  attributes = { alpha = 1.67326319217681884765625, gamma = 1.05070102214813232421875 },
  expand = define.in_float32("x", function(n) return Elu { n.x, alpha = n.alpha } * n.gamma end),
}

operator "Softsign" { doc = "x / (1 + Abs(x)).", inputs = "x", expand = function(n) return n.x / (Abs { n.x } + 1) end }

operator "ThresholdedRelu" {
  doc = "x above alpha, else 0.",
  inputs = "x",
  attributes = { alpha = 1.0 },
  expand = define.in_float32("x", function(n) return Where { Greater { n.x, n.alpha }, n.x, 0 } end),
}

operator "Shrink" {
  doc = "0 within lambd of zero, else x moved towards zero by bias.",
  inputs = "x",
  attributes = { bias = 0.0, lambd = 0.5 },
  expand = function(n)
    local x = n.x.dtype == "float32" and n.x or n.x:cast "float64"
    local above = Where { Greater { x, n.lambd }, x - n.bias, 0 }
    return Where { Less { x, -n.lambd }, x + n.bias, above }:cast(n.x.dtype)
  end,
}

operator "SwiGLU" {
  doc = "Swish(a) * b.",
  inputs = "a b",
  attributes = { alpha = 1.0 },
  expand = function(n) return Swish { n.a, alpha = n.alpha } * n.b end,
}

operator "GeGLU" {
  doc = "Gelu(a) * b.",
  inputs = "a b",
  attributes = { approximate = "none" },
  expand = function(n) return Gelu { n.a, approximate = n.approximate } * n.b end,
}

-- Near 0 the next two use identities that do not cancel.

operator "Expm1" {
  doc = "Exp(x) - 1, accurate near 0.",
  inputs = "x",
  expand = define.in_float32("x", function(n)
    local power = Exp { n.x }
    return Where { Less { Abs { n.x }, 1 }, Tanh { n.x / 2 } * (power + 1), power - 1 }
  end),
}

operator "Log1p" {
  doc = "Log(1 + x), accurate near 0.",
  inputs = "x",
  expand = define.in_float32("x", function(n)
    return Where { Less { Abs { n.x }, 0.5 }, Atanh { n.x / (n.x + 2) } * 2, Log { n.x + 1 } }
  end),
}
