#compdef aotc
# Completion for aotc. Commands, flags and their choices are read from --help.

local help=$($words[1] --help 2>/dev/null) line
local -a commands flags match mbegin mend
for line in ${(f)help}; do
    [[ $line =~ '^ +aotc ([a-z]+) *(.*)' ]] && commands+=("$match[1]:$match[2]")
done
(( CURRENT > 2 && ${commands[(I)${(b)words[2]}:*]} )) && help+=$'\n'$($words[1] $words[2] --help 2>/dev/null)

for line in ${(f)help}; do
    [[ $line =~ '^  (--?[a-z][a-z-]*)( [^ ]+)?(  +(.*))?' ]] || continue
    flags+=("$match[1]:$match[4]")
    if [[ $match[1] == $words[CURRENT-1] && $match[2] == *'|'* && $match[2] != *=* ]]; then
        compadd -- ${(s:|:)${match[2]# }}
        return
    fi
done

if [[ $PREFIX == -* ]]; then
    _describe flag flags
else
    (( CURRENT == 2 )) && _describe command commands
    _files
fi
