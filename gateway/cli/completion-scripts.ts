/**
 * Each script passes the command line, up to the cursor, to `gateway __complete` in a variable. That prints one candidate
 * on each line, with a description after a tab. If it prints none, the shell completes file names. No script evaluates
 * what it reads, because servers choose the names of their tools.
 */

export const LINE_VARIABLE = 'GATEWAY_COMPLETE_LINE';

const bash = `_gateway_complete() {
  local line="\${COMP_LINE:0:COMP_POINT}" candidate rest
  # Bash replaces only what follows the last = or : of the word.
  local word="\${line##*[[:space:]]}"
  local kept="\${word%"$2"}"
  COMPREPLY=()
  while IFS=$'\\t' read -r candidate rest; do
    COMPREPLY+=("\${candidate#"$kept"}")
  done < <(${LINE_VARIABLE}="$line" command gateway __complete 2>/dev/null)
  if [[ \${#COMPREPLY[@]} == 1 && \${COMPREPLY[0]} == *[=.] ]]; then compopt -o nospace 2>/dev/null; fi
  return 0
}
complete -o default -F _gateway_complete gateway`;

const zsh = `#compdef gateway
_gateway() {
  local -a whole partial
  local line candidate
  for line in \${(f)"$(${LINE_VARIABLE}="\${words[1,CURRENT-1]} $PREFIX" command gateway __complete 2>/dev/null)"}; do
    candidate=\${line%%$'\\t'*}
    line=\${candidate//:/\\\\:}\${\${line#"$candidate"}/$'\\t'/:}
    if [[ $candidate == *[=.] ]]; then partial+=("$line"); else whole+=("$line"); fi
  done
  if (( $#whole + $#partial == 0 )); then
    compset -P '*='
    _files
  else
    _describe gateway whole -- partial -S ''
  fi
}
if [[ $funcstack[1] == _gateway ]]; then _gateway "$@"; else compdef _gateway gateway; fi`;

const fish = `function __gateway_complete
    set -lx ${LINE_VARIABLE} (commandline -cp | string collect)
    set -l candidates (command gateway __complete 2>/dev/null)
    if set -q candidates[1]
        printf '%s\\n' $candidates
    else
        __fish_complete_path (commandline -ct)
    end
end
complete -c gateway -f -a '(__gateway_complete)'`;

const powershell = `Register-ArgumentCompleter -Native -CommandName gateway -ScriptBlock {
  param($word, $command, $cursor)
  $length = $cursor - $command.Extent.StartOffset
  $env:${LINE_VARIABLE} = $command.Extent.Text.PadRight($length).Substring(0, $length)
  try { $lines = gateway __complete 2>$null } finally { $env:${LINE_VARIABLE} = $null }
  foreach ($line in $lines) {
    $candidate, $description = $line -split '\\t', 2
    if (-not $description) { $description = $candidate }
    [System.Management.Automation.CompletionResult]::new($candidate, $candidate, 'ParameterValue', $description)
  }
}`;

export const COMPLETION_SCRIPTS = { bash, zsh, fish, powershell };
