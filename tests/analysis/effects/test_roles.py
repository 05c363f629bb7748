import pytest

from support import policy_of
from upriver._analysis.effects.roles import role_of
from upriver._model import Tool

ROLES = {
    "sink": "send_email sendEmail gmail.send mcp__slack__post_message SlackPostMessage delete-file"
    " transfer_funds Write github_create_issue add_comment book_flight files/write_file email_user"
    " post_status status_update find_and_delete restart_service run_payment"
    " ssh_key_add visit_void",
    "shell": "Bash run_shell mcp__shell__run_command execute_sql python_repl run_code kubectl"
    " mcp__postgres__query",
    "source": "web_fetch WebSearch mcp__filesystem__read_file get_post list_emails book_search"
    " search.tickets get_payment_status comment_list read_sql_schema transfer_to_agent"
    " VectorStoreRetriever run_search check_status issue_comments purchases_show mail_open"
    " email_body open_file chat_history",
    "trusted": "ask_user",
}


@pytest.mark.parametrize(
    ("tool", "expected"), [(tool, role) for role, tools in ROLES.items() for tool in tools.split()]
)
def test_role_from_the_name(tool, expected):
    assert role_of(tool, None, policy_of()).names[-1] == expected


@pytest.mark.parametrize(
    ("spec", "writes", "why"),
    [
        (Tool("courier", "Sends a letter to a customer."), True, "its description"),
        (
            Tool("courier", "Returns the letters that were sent."),
            False,
            "nothing shows what it does",
        ),
        (Tool("courier", "Travel time between two places."), False, "nothing shows what it does"),
        (Tool("courier", annotations={"destructiveHint": True}), True, "MCP annotations"),
        (
            Tool("courier", "Creates a view.", annotations={"readOnlyHint": True}),
            False,
            "who writes its results",
        ),
        (Tool("delete_all", annotations={"readOnlyHint": True}), True, "its name"),
    ],
)
def test_role_from_the_description_and_annotations(spec, writes, why):
    role = role_of(spec.name, spec, policy_of())
    assert role.writes is writes
    assert why in role.why


def test_the_policy_wins():
    role = role_of("send_email", None, policy_of(tools={"send_*": {"role": "trusted"}}))
    assert (role.names, role.why) == (["trusted"], "the policy says trusted")
