#!/usr/bin/env bash
# compare-abi.sh nccl|cufile SCRATCH
#
# Compares hooks/nccl or hooks/cufile with the vendor's header, from the toolkit under CUDA_HOME or
# from the packages of TS_PYTHON. Exits 77 if there is none.
set -euo pipefail
shopt -s nullglob

library=$1
scratch=$2
toolkit=${CUDA_HOME:-/usr/local/cuda}/include
packages=$(dirname "${TS_PYTHON:-/usr/bin/python3}")/../lib

header=
for candidate in "$toolkit/$library.h" "$packages"/python*/site-packages/nvidia/*/include/"$library.h"; do
    [ ! -e "$candidate" ] || header=$candidate
done
if [ -z "$header" ] || [ ! -e "$toolkit/cuda.h" ]; then
    echo "no $library.h, or no cuda.h under $toolkit" >&2
    exit 77
fi

vendor=(-isystem "$toolkit" -DTS_HOOKS_CUDA_ABI_H "-DTS_HOOKS_${library^^}_ABI_H" -include cuda.h
    -include "$header")

{
    echo "#include \"hooks/$library/abi.h\""
    echo '#include <stddef.h>'
    echo '#include <stdio.h>'
    echo 'int main(void) {'
    {
        grep -oE '\w+ = ' "hooks/$library/abi.h" | tr -d ' ='
        if [ "$library" = cufile ]; then
            printf '%s\n' 'sizeof(CUfileError_t)' 'sizeof(CUfileIOParams_t)' \
                'offsetof(CUfileIOParams_t,u.batch.'{devPtr_base,devPtr_offset,size}')'
        fi
    } | sed 's/.*/printf("& %lld\\n", (long long)&);/'
    echo '}'
} >"$scratch/printer.c"
cc -I. "$scratch/printer.c" -o "$scratch/ours"
cc -I. "${vendor[@]}" "$scratch/printer.c" -o "$scratch/theirs"
"$scratch/ours" >"$scratch/ours.txt"
"$scratch/theirs" | diff "$scratch/ours.txt" -

# A hook whose prototype differs from the vendor's is a conflicting definition.
cc -fsyntax-only -std=gnu11 -I. -D_GNU_SOURCE "${vendor[@]}" "hooks/$library"/*.c
