"""The features that Firefox needs, each on a small program."""

import socket

import pytest

from tests.desktop.running import BUILT

HABITS = BUILT / "habits"
UNSUPPORTED = 77
WAYS = pytest.mark.parametrize("way", [[], ["--ipmon", "off"], ["-N", "3"]], ids=" ".join)


@WAYS
def test_a_message_arrives_without_the_top_of_its_address(home, way):
    assert int(home.run([HABITS, "send_address"]).out) != 0
    assert home.run([HABITS, "send_address"], way).status == 122
    scrubbed = home.run([HABITS, "send_address"], [*way, "--scrub-messages"])
    assert (scrubbed.status, scrubbed.out) == (0, "0\n"), scrubbed.err
    assert "scrubbed" in scrubbed.gaps


def test_no_other_difference_is_scrubbed(home):
    assert home.run([HABITS, "send_derived"]).status == 0
    outcome = home.run([HABITS, "send_derived"], ["--scrub-messages"])
    assert (outcome.status, outcome.out) == (122, "")


def test_a_message_to_an_outsider_is_not_scrubbed(home):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.setblocking(False)
        assert home.run([HABITS, "send_outside"], stdin=theirs).status == 0
        assert len(ours.recv(100)) == 11
        assert home.run([HABITS, "send_outside"], ["--scrub-messages"], stdin=theirs).status == 122
        with pytest.raises(BlockingIOError):
            ours.recv(100)


def test_hashes_can_match_while_addresses_differ(home):
    assert home.run([HABITS, "hashes"], ["--layout", "code"]).status == 122
    twins = ["--layout", "code", "--match-hashes"]
    for _ in range(20):
        assert home.run([HABITS, "hashes"], twins).status == 0
    leak = home.run([HABITS, "address"], twins)
    assert (leak.status, leak.out, leak.report["divergences"][0]["kind"]) == (122, "", "address")


def test_the_heap_checkers_seed_is_no_address(home):
    assert home.run([HABITS, "seed"]).out != home.run([HABITS, "seed"]).out
    first, second = (home.run([HABITS, "seed"], []) for _ in range(2))
    assert (first.status, first.out) == (0, second.out)


@pytest.mark.parametrize("variants", ["1", "2", "3"])
def test_gs_can_be_shared_with_ipmon(home, variants):
    if (native := home.run([HABITS, "gs"])).status == UNSUPPORTED:
        pytest.skip(native.err)
    assert native.status == 0
    outcome = home.run([HABITS, "gs"], ["-N", variants, "--share-gs"])
    assert outcome.status == 0, outcome.err
    assert outcome.calls("getppid")["in_process"] > 20 * outcome.calls("getppid")["monitored"]


def test_gs_cannot_be_shared_with_the_agents(home):
    with home.start(["true"], ["--share-gs", "--threads", "clocks"]) as process:
        assert process.wait() == 125
    assert "--threads serial" in home.read("err")


@WAYS
def test_a_filter_judges_arguments_but_not_the_vdso(home, way):
    assert home.run([HABITS, "filter"]).status == 0
    outcome = home.run([HABITS, "filter"], way)
    assert outcome.status == 0, outcome.err
    for call in ("read", "clock_gettime"):
        assert (outcome.calls(call)["monitored"] < 100) == ("off" not in way)


@WAYS
def test_an_aligned_hint_gives_aligned_memory(home, way):
    assert home.run([HABITS, "aligned_hints"]).status == 0
    outcome = home.run([HABITS, "aligned_hints"], way)
    assert outcome.status == 0, outcome.err
