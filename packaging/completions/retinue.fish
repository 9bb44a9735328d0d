# Completion for retinue, from `retinue completion fish`.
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
