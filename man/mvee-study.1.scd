mvee-study(1)

# NAME

mvee-study - measure a suite of benchmarks natively and under mvee

# SYNOPSIS

*mvee study* _SUITE.toml_ *--out* _DIR_ [*--repeats* _N_] [*--set* _NAME=VALUE_]...

# DESCRIPTION

In each round, every benchmark of the suite runs natively and in every
configuration. Each run's status is checked, and its output must equal the first
native run's. After an interruption, the same command resumes the study.

# OPTIONS

*--out* _DIR_
	Where _results.json_, _results.csv_ and _report.html_ go.

*--repeats* _N_
	Make that many timed rounds, in place of the suite's number.

*--set* _NAME=VALUE_
	Give one of the suite's variables a value; repeatable.

*-h*, *--help*
	Print and exit.

# EXIT STATUS

*0*
	Every run succeeded.

*1*
	A benchmark failed, diverged, timed out or gave other output.

*125*
	The study could not be made.

# FILES

_/usr/share/mvee/study/suites_
	Suites of programs that compute, of threaded ones, and of servers.

# EXAMPLES

```
repeats = 5

[[benchmark]]
name = "xz"
command = ["xz", "-T2", "-c", "input.bin"]

[[configuration]]
name = "lockstep"
options = ["-N", "2", "--ipmon", "off"]
```

# SEE ALSO

*mvee*(1), and _studies.md_ in the manual in _/usr/share/doc/mvee_
