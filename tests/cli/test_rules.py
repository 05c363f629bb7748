import pytest

from upriver._policy.schema import TAINT_RULES, UNSAFE_RULES


def test_json_lists_every_rule_with_its_severity_under_the_policy(cli, tmp_path):
    policy = tmp_path / "policy.toml"
    policy.write_text('[severity]\naddresses-agent = "note"\n')
    listed = cli("rules", "--format", "json", "--policy", policy).json["rules"]
    assert [rule["id"] for rule in listed] == [*TAINT_RULES, *UNSAFE_RULES]
    assert {rule["id"] for rule in listed if rule["severity"] != "error"} == {
        "addresses-agent",
        "secret-exposed",
    }
    assert all(rule["summary"] for rule in listed)


def test_one_rule_is_explained_with_both_examples(cli):
    done = cli("rules", "command-injection")
    fires, passes = done.out.split("It fires on:")[1].split("It does not fire on:")
    assert done.code == 0
    assert "| sh" in fires
    assert "make tables" in passes


def test_an_unknown_id_names_the_nearest(cli):
    done = cli("rules", "secret-leek")
    assert done.code == 2
    assert "secret-leak" in done.err


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[severity]\nsecret-leek = "note"', "line 2, [severity]: unknown rule 'secret-leek'"),
        ('[severity]\nsecret-leak = "warn"', "unknown severity 'warn'"),
        ("[severity]\nsecret-leak = [1]", "unknown severity"),
        ('severity = "note"', "'severity' is not a table"),
        ('[[suppress]]\nrule = "secret-leek"\nreason = "r"', "unknown rule 'secret-leek'"),
        ('[guard]\ndeny = ["secret-leek"]', "unknown rule 'secret-leek'"),
    ],
)
def test_a_policy_may_name_only_known_rules_and_severities(cli, tmp_path, text, said):
    policy = tmp_path / "policy.toml"
    policy.write_text(text)
    done = cli("rules", "--policy", policy)
    assert done.code == 2
    assert said in done.err
