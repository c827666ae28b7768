# shellcheck shell=bash
# Bash completion for mvee.

_mvee() {
  local cur prev words cword split
  _init_completion -s -n : || return

  local options=(
    --config --help --version
    # @NAMES@
  )
  # Each option that takes a value, and its choices if it has few.
  local -A values=(
    [-f]='' [--config]=''
    # @VALUES@
  )

  local offered=''
  case $((cword > 1)),${words[1]} in
    1,doctor) offered='--json' ;;
    1,inspect) _pids && return ;;
    1,node) offered='--listen --key-file' ;;
    1,study) offered='--out --repeats --set' ;;
    *)
      # The first word that is neither an option nor a value begins the program's own command line.
      local index
      for ((index = 1; index < COMP_CWORD; index++)); do
        [[ ${COMP_WORDS[index]} == -* ]] || break
        if [[ ${COMP_WORDS[index]} == -- ]]; then
          _command_offset $((index + 1))
          return
        fi
        if [[ -v values[${COMP_WORDS[index]}] && ${COMP_WORDS[index + 1]} != = ]]; then ((++index)); fi
        # Bash has split K=PATH and file:line into three words.
        while [[ ${COMP_WORDS[index + 1]-} == [=:] ]]; do ((index += 2)); done
      done
      if ((index < COMP_CWORD)) || [[ $index == "$COMP_CWORD" && $cur != -* ]]; then
        _command_offset "$index"
        ((cword > 1)) || mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(
          compgen -W 'doctor inspect node study' -- "$cur"
        )
        return
      fi
      if [[ -v values[$prev] ]] || $split; then offered=${values[$prev]-}; else offered=${options[*]}; fi
      ;;
  esac
  if [[ -z $offered || ($offered == -* && $cur != -*) ]]; then
    _filedir
  else
    mapfile -t COMPREPLY < <(compgen -W "$offered" -- "$cur")
  fi
} && complete -F _mvee mvee
