#!/bin/bash
# Usage: install.sh PARSEC_TREE
# Adds the builds `mvee` and `plain` and the input size `study` to a PARSEC 3.0 tree and its
# SPLASH-2x, and unpacks the simlarge inputs that the tree has into study-inputs/.
set -euo pipefail
shopt -s nullglob
here=$(dirname "$(realpath "$0")")
if (($# != 1)) || [[ ! -e $1/bin/parsecmgmt ]]; then
  echo 'usage: install.sh PARSEC_TREE, the folder that holds bin/parsecmgmt' >&2
  exit 2
fi
cd "$1"

cp "$here"/{mvee.bldconf,plain.bldconf,study.runconf} config/
for package in pkgs/*/*/parsec ext/splash2x/*/*/parsec; do
  cp "$here/package.bldconf" "$package/mvee.bldconf"
  cp "$here/package.bldconf" "$package/plain.bldconf"
  [[ ! -e $package/simlarge.runconf ]] || cp "$here/package.runconf" "$package/study.runconf"
done

mkdir -p study-inputs
for archive in {pkgs,ext/splash2x}/*/*/inputs/input_simlarge.tar; do
  ln -sf input_simlarge.tar "${archive%/*}/input_study.tar"
  case $archive in
    */blackscholes/* | */bodytrack/* | */canneal/* | */dedup/* | */fluidanimate/* | */freqmine/*)
      tar -xf "$archive" -C study-inputs
      ;;
  esac
done
for input in in_64K.txt in_300K.fluid kosarak_990k.dat sequenceB_4 media.dat 400000.nets; do
  [[ -e study-inputs/$input ]] ||
    echo "install.sh: study-inputs/$input is missing; add PARSEC's simulation inputs to the tree" >&2
done
