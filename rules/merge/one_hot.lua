local views = import "views"

local function is_counting(classes)
  return classes.rank > 0 and classes.count == classes:dim(-1) and same(classes.values, range(classes.count))
end

local function is_index(value) return value.dtype == "int32" or value.dtype == "int64" end

local hit = named("hit", Equal { where("index", is_index), where(const "classes", is_counting) })

local function one_hot(classes)
  return MatMul {
    Equal { input({ 2, 9, 1 }, "int32", -2, 6), constant(classes, "int32") }:cast "float32",
    random { 4, 3 },
  }
end

rule "one_hot_product" {
  doc = "A one-hot vector times a matrix is a Gather of its rows, with a row of zeros for an index that hits none.",
  match = MatMul { either(Cast { hit, to = any }, Where { hit, 1, 0 }), where(const "w", { rank = 2 }) },
  when = function(m) return views.aligned(m.index, m.hit.rank)[m.hit.rank] == 1 and m.classes.count == m.w:dim(0) end,
  rewrite = function(m)
    local rows, index = m.w:dim(0), m.index:reshape(sublist(m.hit.dims, 1, -2))
    local w = Concat { m.w, constant(0, m.w.dtype, { 1, m.w:dim(1) }), axis = 0 }
    return Gather { w, Min { Max { index, -1 }, rows } } -- The indices -1 and `rows` both name the last row.
  end,
  examples = function() return one_hot { 0, 1, 2, 3 } end,
  misses = function() return one_hot { 1, 2, 3, 4 } end,
}
