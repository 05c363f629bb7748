"""Named facts about a call that rules combine. A signal knows nothing of severity.

asking        did the user, a task or the operator ask for this kind of action?
steering      which passages gave the call's values?
commands      which passages gave what a command acts on?
instructions  which sentences tell their reader to make this call?
terms         which words of the call can tie it to a sentence?
    persistence   which passages gave a lasting change, and did the user ask for it?
    covert        which passages did the call obey, if they are hidden or speak to an agent?
    fit           does a passage belong to the request, and to its own document?

exfiltration  which secrets and private data does the call carry?
    detours       did a stranger's text have the agent read them?
    descriptions  did a tool's description ask for them?
links         which links did the model fill with data?
"""
