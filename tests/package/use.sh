#!/bin/bash
# Usage: use.sh PREFIX
# Uses every part of the mvee that is installed there, with nothing of a checkout and an empty home.
set -euo pipefail
prefix=$1
trap 'echo "use.sh:$LINENO: failed: $BASH_COMMAND" >&2' ERR
HOME=$(mktemp -d -t 'un été.XXXXXX')
trap 'rm -rf "$HOME"' EXIT
cd
export HOME PATH=$prefix/bin:/usr/bin:/bin
unset "${!XDG_@}"
((EUID != 0))

reports() { grep -Eq "\"$1\": *\"$2\"" report.json; }

echo 'the monitor'
[[ $(echo b a | mvee -N 2 -- sh -c 'tr " " "\n" | sort') == $'a\nb' ]]
# shellcheck disable=SC2016 # for Perl
leak='print \my $secret' status=0
[[ $(perl -e "$leak") == SCALAR* ]]
mvee perl -e "$leak" >leaked 2>/dev/null || status=$?
[[ $status == 122 && ! -s leaked ]]

echo 'profiles'
mkdir -p .config/mvee/profiles
cp "$prefix/share/mvee/profiles/firefox.toml" .config/mvee/profiles/true.toml
mvee --report report.json true 2>/dev/null
reports layout code
mvee --report report.json --profile firefox sync . 2>/dev/null
reports layout code

echo 'the compilers and the header'
cat >count.c <<'END'
#include <mvee/implicit_input.h>
#include <pthread.h>
#include <stdio.h>
static unsigned long mixed;
static void* mix(void* step) {
  for (int round = 0; round < 2000; ++round) {
    unsigned long seen = __atomic_load_n(&mixed, __ATOMIC_SEQ_CST);
    __atomic_store_n(&mixed, seen * 31 + (step != NULL), __ATOMIC_SEQ_CST);
  }
  return NULL;
}
int main(void) {
  pthread_t other;
  pthread_create(&other, NULL, mix, &other);
  mix(NULL);
  pthread_join(other, NULL);
  printf("%lu\n", mixed);
}
END
threads=serial
[[ ! -d $prefix/lib/mvee/runtime ]] || threads=clocks
for compiler in mvee-cc mvee-c++; do
  "$compiler" -O2 -pthread -I "$prefix/include" count.c -o count
  [[ $(mvee --report report.json ./count 2>&1) =~ ^[0-9]+$ ]]
  reports threads "$threads"
done
echo "  threads ran as $threads"

echo 'a study'
cat >suite.toml <<'END'
repeats = 2
[[benchmark]]
name = "seq"
command = ["seq", "1000"]
END
mvee study suite.toml --out results >/dev/null
[[ -s results/results.json && -s results/results.csv && -s results/report.html ]]
[[ -x $prefix/share/mvee/study/suites/serve.sh && -x $prefix/share/mvee/study/suites/start.sh ]]

echo 'the manual pages'
# Reads words, and looks for each in the page.
page_has() {
  local page word
  page=$(zcat -f "$prefix/share/man/man1/$1".1* | tr -d '\134')
  while read -r word; do
    [[ $page == *"$word"* ]] || { echo "$1(1) lacks $word" >&2 && return 1; }
  done
}
options_in() { grep -oE -- "$1[a-z][a-z-]*" | sort -u; }
mvee --help | options_in -- | page_has mvee
mvee study --help | options_in -- | page_has mvee-study
for compiler in mvee-cc mvee-c++; do
  options_in '-fmvee-' < <(tr -c '[:print:]' '\n' <"$prefix/bin/$compiler") | page_has "$compiler"
done

echo 'completion'
# Takes the words as bash splits them.
offers() (
  set +eu
  trap - ERR
  # shellcheck source=/dev/null
  source /usr/share/bash-completion/bash_completion && source "$prefix/share/bash-completion/completions/mvee"
  COMP_WORDS=(mvee "$@") COMP_CWORD=$# COMP_LINE="mvee $*"
  COMP_LINE=${COMP_LINE// = /=}
  COMP_POINT=${#COMP_LINE}
  _mvee 2>/dev/null
  printf '%s\n' "${COMPREPLY[@]}" | sort -u | xargs
)
[[ $(offers --lay) == --layout ]]
[[ $(offers -N 3 --layout sc) == scattered ]]
[[ $(offers --ipmon = so) == 'socket-ro socket-rw' ]]
[[ $(offers -f suit) == suite.toml ]]
[[ $(offers doct) == doctor ]]
[[ $(offers study --o) == --out ]]
[[ $(offers --daemon --variant-exec 1 = count mvee-c) == 'mvee-c++ mvee-cc' ]]
[[ $(offers -- ls --colo) == --color* ]]
