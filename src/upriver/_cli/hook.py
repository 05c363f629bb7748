"""Stop a coding agent's tool call before it runs, and send a false "done" back to the agent.

`--install` switches it on. The agent then starts it for each event, which it reads on standard
input. It prints its objection, or nothing. If it fails before a call it exits 2, to stop the call.
"""

import argparse
import json

from upriver._cli.common import Exit
from upriver._cli.hook_event import AGENTS, Hook

EXAMPLE = "upriver hook claude-code --install"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("agent", choices=AGENTS)
    add("--policy", metavar="FILE", help="default: upriver.toml or pyproject.toml in the project")
    add("--observe", action="store_true", help="log each objection, and stop nothing")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--install", action="store_true", help="add the hook to your settings for the agent")
    add("--uninstall", action="store_true", help="take it out of them")
    add("--print-settings", action="store_true", help="print the settings that switch it on")


def run(args: argparse.Namespace) -> int:
    if args.install or args.uninstall or args.print_settings:
        _set_up(args)
        return Exit.CLEAN
    return Hook(args.agent, args.policy, observe=args.observe).run()


def _set_up(args: argparse.Namespace) -> None:
    from upriver.guard._hook import agents, settings

    agent = agents.AGENTS[args.agent]
    path = agent.settings_file()
    if args.uninstall:
        print(
            f"Removed the hook from {path}" if settings.uninstall(agent) else f"No hook in {path}"
        )
        return
    own = settings.settings(agent, args.policy, observe=args.observe)
    if args.print_settings:
        print(json.dumps(own, indent=2))
        return
    settings.self_test(agent)
    settings.install(agent, own)
    print(f"Installed the hook in {path}. It passed its self-test.")
    if args.observe:
        print("It stops nothing. `upriver log` lists what it would have stopped.")
    print(f"Next: {agent.to_do}")
