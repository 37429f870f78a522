std = "lua54"
max_line_length = 120
exclude_files = { "build" }

-- Operators are globals with capitalised names; the rule engine itself reports a misspelt one.
local rule_file = {
  read_globals = { "rule", "operator", "const", "optional", "any" },
  ignore = { "113/%u.*" },
}
files["rules"] = rule_file
files["examples"] = rule_file
files["tests"] = rule_file

-- Kernel helpers see the variables of the template that calls them.
files["emit/kernels"] = { ignore = { "111", "112", "113", "131" } }
