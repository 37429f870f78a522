rule "my_softplus" {
  doc = "log(exp(x) + 1) is one operator.",
  match = Log { Add { Exp { "x" }, 1 } },
  rewrite = function(m) return Softplus { m.x } end,
  examples = function() return Log { 1 + Exp { input { 2, 5 } } } end,
  misses = function() return Log { 2 + Exp { input { 2, 5 } } } end,
}
