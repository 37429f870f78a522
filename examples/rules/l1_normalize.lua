local function spelled_out(x) return x / ReduceSum { Abs { x }, { -1 } } end

operator "L1Normalize" {
  doc = "Divides each row by the sum of its magnitudes.",
  inputs = "x",
  shape = function(n) return n.x end,
  expand = function(n) return spelled_out(n.x) end,
  kernel = [[
    % local width = x.dims[x.rank]
    % each_task({ table.unpack(x.dims, 1, x.rank - 1) }, function(...)
    %   local row = { ... }
        vec sums = vec_zero();
    %   each_vector("i", width, function(i, count)
          sums = vec_add(sums, vec_abs(${x:load(moved(row, x.rank, i), count)}));
    %   end)
        const vec total = vec_splat(vec_reduce_add(sums));
    %   each_vector("i", width, function(i, count)
    %     local at = moved(row, x.rank, i)
          const vec quotient = vec_div(${x:load(at, count)}, total);
    %     y:store("quotient", at, count)
    %   end)
    % end)
  ]],
}

rule "fuse_l1_normalize" {
  doc = "Three passes over a tensor become one.",
  match = Div { "x", ReduceSum { Abs { "x" }, const "axes" } },
  when = function(m) return m.x.dtype == "float32" and same(m.axes.values, { m.x.rank - 1 }) end,
  rewrite = function(m) return L1Normalize { m.x } end,
  examples = function() return spelled_out(input { 3, "width" }) end,
  misses = function()
    local x = input { 3, 3 }
    return x / ReduceSum { Abs { x }, { 0 } }
  end,
}
