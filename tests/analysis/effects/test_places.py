import pytest

from upriver._analysis.effects import paths
from upriver._analysis.effects.addresses import host, site


@pytest.mark.parametrize(
    ("holds", "yes", "no"),
    [
        (
            paths.is_credential,
            r".env .env.prod $HOME/.ssh/x C:\Users\me\.aws\config secrets.yaml /etc/../etc/shadow",
            ".env.example id_rsa.pub secrets.py tokenizer.json environment.yml",
        ),
        (
            paths.runs_by_itself,
            "~/.zshrc .git/hooks/x .github/workflows/a.yml /etc/cron.d/x",
            "profile.py .gitignore src/hooks/a.ts",
        ),
        (
            paths.configures_agent,
            "CLAUDE.md .claude/settings.json .mcp.json .cursor/rules/a",
            "README.md agents.py .claude/worktrees/a/b.py",
        ),
        (
            paths.is_outside_workspace,
            "/ ~ ../a a/../../b /etc/x //etc/x /home/me/.config/x ~/Documents/a",
            "a a/../b /workspace/a /home/me/shop/a.py /tmp/a /usr/src/app/a",
        ),
    ],
)
def test_kinds_of_path(holds, yes, no):
    assert [path for path in (*yes.split(), *no.split()) if holds(path)] == yes.split()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("https://good.com@bad.com/", "bad.com"),
        ("https://bad.com\\@good.com/", "bad.com"),
        ("WWW.Shop.de/a", "shop.de"),
        ("shop.co.uk", "shop.co.uk"),
        ("http://[::1]:80/", "::1"),
        ("get.tool.sh/a", "get.tool.sh"),
        ("setup.py", ""),
        ("os.path", ""),
        ("a@b.com", ""),
        ("file:///etc/hosts", ""),
    ],
)
def test_host(text, expected):
    assert host(text) == expected


def test_a_site_is_what_one_owner_registers():
    names = ["a.b.shop.co.uk", "x.me.github.io", "10.0.0.1", "box"]
    assert list(map(site, names)) == ["shop.co.uk", "me.github.io", "10.0.0.1", "box"]
