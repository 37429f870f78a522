-- Operators that collect rows by an index: from the edges of a graph, or from several tensors.
language(1)

local define = import "define"
local views = import "views"

-- The sources and the targets of the edges, and which edges to leave out, if any.
local function edges_of(n)
  local sources, targets = Gather({ n.edges, 0 }):cast "int64", Gather({ n.edges, 1 }):cast "int64"
  if n.self_loops == 0 then return sources, targets end
  local nodes = define.iota(n.x:dim(0))
  return Concat { sources, nodes, axis = 0 }, Concat { targets, nodes, axis = 0 },
    define.pad(Equal { sources, targets }, 0, 0, n.x:dim(0))
end

operator "ai.aotc.GraphAttention" {
  doc = "A layer of a graph attention network: a softmax over the edges into each node, by ScatterND.",
  inputs = "x edges w source_attention target_attention bias?",
  attributes = { alpha = 0.2, concat = 1, self_loops = 1 },
  expand = define.in_float32("x w source_attention target_attention bias", function(n)
    define.check_rank(n.x, "x", 2)
    define.check_rank(n.edges, "edges", 2)
    define.check_rank(n.source_attention, "source_attention", 2, 3)
    require_equal(n.edges:dim(0), 2, "needs a row of sources and one of targets, not %s rows", n.edges:dim(0))
    local nodes, heads, depth = n.x:dim(0), n.source_attention:dim(-2), n.source_attention:dim(-1)
    local sources, targets, is_left_out = edges_of(n)
    local features = MatMul({ n.x, n.w }):reshape { nodes, heads, depth }
    local function at(places, attention) return Gather { ReduceSum { features * attention, { 2 } }, places } end
    local function by_target(rows, start, reduction)
      local empty = define.filled(start, rows.dtype, views.resized(rows, 0, nodes))
      return ScatterND { empty, Unsqueeze { targets, { 1 } }, rows, reduction = reduction }
    end
    local scores = LeakyRelu { at(sources, n.source_attention) + at(targets, n.target_attention), alpha = n.alpha }
    if is_left_out then scores = Where { is_left_out:along(0, 3), -math.huge, scores } end
    local powers = Exp { scores - Gather { by_target(scores, -math.huge, "max"), targets } }
    local y = by_target(Gather { features, sources } * powers, 0, "add") / Max { by_target(powers, 0, "add"), 1 }
    y = n.concat ~= 0 and y:reshape { nodes, heads * depth } or ReduceMean { y, { 1 }, keepdims = 0 }
    return n.bias and y + n.bias or y
  end),
}

-- One more than the highest index.
local function row_count(places)
  if places.count == 0 then return 0 end
  local count = Max { ReduceMax { places } + 1, 0 }
  return count.number or aotc.ReadSize({ count, most = high(places.count) }):dim(0)
end

operator "ai.aotc.DynamicStitch" {
  doc = "TensorFlow's merge of several tensors' rows: ScatterND into zeros.",
  inputs = "parts...",
  attributes = { rows = optional "int" },
  expand = function(n)
    local count = #n.parts // 2
    check(count > 0 and #n.parts == 2 * count, "needs some indices, and then as many tensors")
    local rest = sublist(n.parts[count + 1].dims, n.parts[1].rank + 1)
    local indices = map(sublist(n.parts, 1, count), function(part) return part:cast("int64"):reshape { part.count } end)
    local rows = map(indices, function(part, i) return n.parts[count + i]:reshape(join(part.dims, rest)) end)
    local places = views.concat(indices, 0)
    local zeros = define.filled(0, rows[1].dtype, join({ n.rows or row_count(places) }, rest))
    return ScatterND { zeros, Unsqueeze { places, { 1 } }, views.concat(rows, 0) }
  end,
}
