"""What each shell loads. `packaging/completions/` holds copies, which a test compares.

A script knows no command. It sends the words up to the cursor, each ended by a NUL, and reads
back `files`, or `words` and then a candidate a line, with its description after a tab.
"""

_BASH = r"""# Completion for retinue, from `retinue completion bash`.
_retinue() {
    local lines
    mapfile -t lines < <(printf '%s\0' "${COMP_WORDS[@]:0:COMP_CWORD}" "$2" |
        command retinue completion bash --answer 2>/dev/null)
    COMPREPLY=("${lines[@]:1}")
    COMPREPLY=("${COMPREPLY[@]%%$'\t'*}")
    if [[ ${lines[0]-} == files ]]; then compopt -o default; fi
}
complete -F _retinue retinue
"""

_ZSH = r"""#compdef retinue
# Completion for retinue, from `retinue completion zsh`.
_retinue() {
    local -a lines=("${(@f)$(printf '%s\0' "${(@Q)words[1,CURRENT-1]}" "$PREFIX" |
        command retinue completion zsh --answer 2>/dev/null)}")
    local -a candidates=(${${lines[2,-1]//:/\\:}/$'\t'/:})
    if [[ $lines[1] == files ]]; then
        compset -P 1 '--*='
        _files
    else
        _describe retinue candidates
    fi
}
if [[ $funcstack[1] == _retinue ]]; then _retinue "$@"; else compdef _retinue retinue; fi
"""

_FISH = r"""# Completion for retinue, from `retinue completion fish`.
function __retinue_complete
    set -l word (commandline -ct)
    printf '%s\0' (commandline -opc) "$word" |
        command retinue completion fish --answer 2>/dev/null | read -l -z answer
    set -l lines (string split -n \n -- "$answer")
    if test "$lines[1]" = files
        complete -C "'' $word"
    else
        string join \n -- $lines[2..]
    end
end
complete -c retinue -f -a '(__retinue_complete)'
"""

SCRIPTS = {"bash": _BASH, "zsh": _ZSH, "fish": _FISH}
