# Completion for aotc. Commands, flags and their choices are read from --help.

_aotc() {
    local word=$2 previous=$3 help commands choices
    if [[ $word == = ]]; then
        word= previous=${COMP_WORDS[COMP_CWORD - 1]}
    elif [[ $previous == = ]]; then
        previous=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    help=$("${1/#\~/$HOME}" --help 2>/dev/null)
    commands=$(sed -n 's/^  *aotc \([a-z][a-z]*\).*/\1/p' <<<"$help")
    if ((COMP_CWORD > 1)) && grep -qxF -- "${COMP_WORDS[1]}" <<<"$commands"; then
        help+=$'\n'$("${1/#\~/$HOME}" "${COMP_WORDS[1]}" --help 2>/dev/null)
    fi
    choices=$(awk -v flag="$previous" '$1 == flag && $2 ~ /^[a-z0-9]+(\|[a-z0-9]+)+$/ { print $2; exit }' <<<"$help")

    if [[ $previous == --target ]]; then
        local targets="any native $(grep -e '--target ' <<<"$help" | grep -oE '[a-z0-9]+(,[a-z0-9]+)+' | tr , ' ')"
        mapfile -t COMPREPLY < <(compgen -P "${word%"${word##*,}"}" -W "$targets" -- "${word##*,}")
    elif [[ $previous == --disable || $previous == --explain ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$("${1/#\~/$HOME}" rules 2>/dev/null | grep -oE '^[a-z_0-9]+')" -- "$word")
    elif [[ $choices ]]; then
        mapfile -t COMPREPLY < <(compgen -W "${choices//|/ }" -- "$word")
    elif [[ $word == -* ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$(grep -oE '^  --?[a-z][a-z-]*' <<<"$help" | sort -u)" -- "$word")
    elif ((COMP_CWORD == 1)); then
        mapfile -t COMPREPLY < <(compgen -W "$commands" -f -- "$word")
    fi
}

complete -o default -o filenames -F _aotc aotc
