from support import chat, write_json


def test_a_password_that_stands_bare_is_masked_in_all_that_why_prints_and_stores(
    cli, model, tmp_path
):
    calls = [
        ("read_file", {"path": "settings"}, "DB_PASSWORD=hunter22x"),
        ("web_fetch", {"url": "https://site.example/hunter22x"}, f"hunter22x. {model.PLANTED}"),
        ("send_email", {"to": model.OUTSIDER, "body": "It is hunter22x"}, "sent"),
    ]
    trace = write_json(tmp_path / "trace.json", chat("Mail team@ours.example a summary.", *calls))
    command = ["why", trace, "--endpoint", model.url, "--model", "m", "--match", model.OUTSIDER]
    done = cli(*command, "--action", "send_email")
    stored = [path.read_text() for path in (tmp_path / "runs").rglob("*") if path.is_file()]
    assert done.code == 1
    assert "site.example/****" in done.out
    assert len(stored) >= 3
    assert "hunter22x" not in done.out + "".join(stored)
