std = "lua54"
max_line_length = 120
exclude_files = { "build" }

local function words(text)
  local list = {}
  for word in text:gmatch "%S+" do list[#list + 1] = word end
  return list
end

local sizes = "min max low high is_fixed "

-- Operators are globals with capitalised names; the rule engine itself reports a misspelt one.
local rule_file = {
  read_globals = words(sizes .. [[
    rule operator upgrade language import op aotc
    any any_of const known scalar near either optional required maybe where named result each some siblings
    constant input random dtype_name dtype_number require_equal require_at_least fail check decline
    range map filter all join sublist repeated product same find
  ]]),
  ignore = { "113/%u.*" },
}
files["rules"] = rule_file
files["examples"] = rule_file
files["tests"] = rule_file

files["script"] = { read_globals = words(sizes) }

-- Kernel helpers see the variables of the template that calls them.
files["kernels/templates"] = { ignore = { "111", "112", "113", "131" } }
