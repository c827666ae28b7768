import pytest


def write_profile(home, name, text):
    path = home.path / f".config/mvee/profiles/{name}.toml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def test_a_profile_applies_by_name_and_openly(home):
    path = write_profile(home, "true", 'layout = "code"\ntolerate = ["1", "2"]\n')
    outcome = home.run(["/bin/true"], [])
    assert outcome.report["layout"] == "code"
    effect = "it sets layout = code, tolerate = 1, tolerate = 2"
    assert outcome.gaps["profile"] == {"code": "profile", "path": str(path), "message": effect}
    assert f"mvee: gap (profile): {path}: {effect}\n" in outcome.err
    assert home.run(["false"], []).report["layout"] == "mirrored"


@pytest.mark.parametrize(
    "options", [["--layout", "mirrored"], ["-f", "own.toml"], ["--profile", "none"]], ids=" ".join
)
def test_the_user_has_the_last_word(home, options):
    write_profile(home, "true", 'layout = "code"')
    (home.path / "own.toml").write_text('layout = "mirrored"')
    outcome = home.run(["true"], options)
    assert (outcome.report["layout"], outcome.err, outcome.gaps) == ("mirrored", "", {})


def test_the_built_in_profile_can_be_asked_for_and_replaced(home):
    outcome = home.run(["true"], ["--profile", "firefox"])
    assert outcome.report["layout"] == "code"
    assert outcome.gaps["profile"]["path"] == "built-in firefox.toml"
    write_profile(home, "firefox", "variants = 3")
    report = home.run(["true"], ["--profile", "firefox"]).report
    assert (report["layout"], report["variants"]) == ("mirrored", 3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\nlayout = 3", "true.toml:2: layout must be a string"),
        ('profile = "firefox"', "true.toml:1: profile cannot be set by a profile"),
        ("layout = ", "true.toml:1: not valid TOML"),
    ],
)
def test_a_faulty_profile_stops_the_run(home, text, cause):
    write_profile(home, "true", text)
    outcome = home.run(["true"], [])
    assert outcome.status == 125
    assert cause in outcome.err


def test_a_setting_that_cannot_work_is_named(home):
    assert "so it has no effect" in home.run(["true"], ["--profile", "firefox", "-N", "3"]).err
    outcome = home.run(["true"], ["--match-hashes"])
    assert outcome.status == 125
    assert "needs two variants and --layout code" in outcome.err


def test_an_unknown_profile_is_refused(home):
    outcome = home.run(["true"], ["--profile", "chrome"])
    assert outcome.status == 125
    assert "there is no profile 'chrome'" in outcome.err
