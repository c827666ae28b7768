mvee-cc(1)

# NAME

mvee-cc, mvee-c++ - compile programs whose threads run in parallel under mvee

# SYNOPSIS

*mvee-cc* [_options_] _files_...

*mvee-c++* [_options_] _files_...

# DESCRIPTION

These run GCC with a plugin, and take all of its options. The plugin lets
*mvee*(1) record the order of the program's atomic operations in one variant and
replay it in the others. That also needs the patched runtime. The program still
runs without *mvee*, and needs no extra library.

# OPTIONS

*-fmvee-order=atomics*|*volatile*|*all*
	What is ordered: atomics; also volatile scalars, which is the default; or
	every scalar load and store that another thread could reach.

*-fmvee-order-in=*_NAME_,...
	Apply *all* to the functions of those names, as for a data race.

*-fmvee-variant=*_K_
	Pad stack frames for variant _K_, from 0 to 7.

*-fmvee-variants=*_N_
	Build for _N_ variants at once. It needs *-o* _FILE_, and also writes
	_FILE.1_ and so on, for *mvee --variant-exec*.

# EXAMPLES

```
mvee-cc -O2 -pthread solver.c -o solver
mvee ./solver
```

# SEE ALSO

*mvee*(1), *gcc*(1), and _threads.md_ and _scattering.md_ in the manual in
_/usr/share/doc/mvee_
