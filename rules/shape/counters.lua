-- Indexing by a size, such as a loop's counter.
rule "gather_at_size" {
  doc = "A Gather of one index that is a size within the axis is a view.",
  match = Gather { "x", where(known "index", { count = 1, is_constant = false }), axis = any "axis", as = "gather" },
  when = function(m) return 0 <= m.index.number and m.index.number < m.x:dim(m.axis) end,
  rewrite = function(m) return m.x:slice(m.axis, m.index.number, m.index.number + 1):reshape(m.gather.output.dims) end,
  examples = function() return Gather { input { 3, 17 }, input({ "n" }):dim(0), axis = 1 } end,
  misses = function() return Gather { input { 3, 17 }, input({ "n" }):dim(0) - 2, axis = 1 } end,
}
