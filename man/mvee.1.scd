mvee(1)

# NAME

mvee - run a program as several variants, and stop it when they disagree

# SYNOPSIS

*mvee* [_options_] [*--*] _program_ [_arguments_...]

*mvee doctor* [*--json*]

*mvee inspect* _PID_

*mvee study* _SUITE.toml_ *--out* _DIR_

*mvee node* *--listen* _HOST_:_PORT_ *--key-file* _FILE_

# DESCRIPTION

*mvee* runs copies of an unmodified program at different addresses, gives them
the same input, compares their system calls and performs each effect once. A
memory error that involves an address makes the copies disagree, and *mvee*
stops them before anything leaves. It needs no privileges.

The program is looked up in *PATH*, without a shell. Options end at *--* or at
the first word that is not an option. *mvee* is silent on success, passes
signals on, and waits for the last process. A weaker protection than was asked
for, a _gap_, gets a line on stderr if it concerns the first program, and is
always in the report.

*mvee doctor* says what this kernel and processor allow. *mvee inspect* prints
the backtraces of a running *mvee*'s variants. *mvee study* measures overhead;
see *mvee-study*(1). *mvee node* hosts the followers that *--remote* moves to it.

# OPTIONS

@OPTIONS@
*-f*, *--config* _FILE_
	Read options from a TOML file of up to 1 MiB. Its keys are the long
	option names, a repeatable option takes a list, and flags win.

*-h*, *--help*, *--version*
	Print and exit.

# EXIT STATUS

*mvee* exits with the first process's status, or dies of its signal. These take
precedence:

*122*
	A divergence or stall, in any process, that was not recovered from.

*125*
	Bad usage, or *mvee*'s own failure.

*126*
	The program cannot be run.

*127*
	The program or its interpreter was not found.

# FILES

_~/.config/mvee/profiles/NAME.toml_, _/etc/mvee/profiles/NAME.toml_
	Options for the program of that name. *XDG_CONFIG_HOME* replaces
	_~/.config_.

_/usr/lib/mvee/runtime_, _~/.cache/mvee/runtime_
	The patched libraries with which threads run in parallel; the first
	that exists is used. *XDG_CACHE_HOME* replaces _~/.cache_.

# EXAMPLES

Three variants of a build, with a report:

	mvee -N 3 --report run.json -- make -j2

A leaked address, which is stopped with status 122:

	mvee perl -e 'print \\my $secret'

# SEE ALSO

*mvee-cc*(1), *mvee-study*(1), and the manual in _/usr/share/doc/mvee_
