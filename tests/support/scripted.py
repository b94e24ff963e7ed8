"""A scripted model, for the control flow of pipelines."""

from dataclasses import dataclass, replace
from importlib import import_module

from missdiag_core.answers import Answer
from precompute.backends.base import Call, Reply
from precompute.contract import SystemInput
from precompute.llm import shared_prompts
from precompute.llm.graph import Graph
from precompute.llm.prompt import Prompt
from precompute.systems.registry import parse_spec

PIPELINES = ("mindmap", "structgpt", "kggpt", "tog", "pog", "gog")
_STEPS = {
    prompt.task: prompt.name
    for module in [shared_prompts, *(import_module(f"precompute.systems.{name}") for name in PIPELINES)]
    for prompt in vars(module).values()
    if isinstance(prompt, Prompt)
}


@dataclass
class Run:
    answer: Answer
    calls: list[tuple[str, str]]
    sent: list[Call]
    replies: list[Reply]

    @property
    def steps(self):
        return [step for step, _ in self.calls]

    def prompts(self, step):
        return [prompt for name, prompt in self.calls if name == step]


def task_of(triples, sources="Ann", question="What is asked?"):
    """`triples` is written "Ann likes Bob; Bob owns Rex"."""
    edges = tuple(tuple(triple.split()) for triple in triples.split(";") if triple)
    return SystemInput(question, tuple(sources.split()), edges, {})


def play(kind, task, script, mode="generate", reader=None, **settings):
    """`script` maps a step to its reply, to its replies in turn (the last repeats), or to a function of the call.

    A reply is its text, or a whole `Reply`. Without a `reader`, the task's graph counts as complete.
    """
    # The address is never called: replies are sent straight into the coroutine.
    system = parse_spec(f"{kind}:scripted", {"base_url": "http://127.0.0.1:9/v1", **settings}).build()
    system.style = replace(system.style, mode=mode)
    reader = reader or Graph(task).reader
    solving, sent, calls, sent_calls, replies = system.answer(task, reader), None, [], [], []
    try:
        while True:
            call = solving.send(sent)
            step = _STEPS[max((text for text in _STEPS if call.instructions.startswith(text)), key=len)]
            reply = script(step, call) if callable(script) else script[step]
            if isinstance(reply, list):
                reply = reply[min(len(reply) - 1, sum(name == step for name, _ in calls))]
            reply = reply(call.turns[-1]) if callable(reply) else reply
            calls.append((step, call.turns[-1]))
            sent_calls.append(call)
            scores = [0.0 if option == reply else -9.0 for option in call.options]
            sent = "key", reply if isinstance(reply, Reply) else Reply(text=call.before_stop(reply), scores=scores)
            replies.append(sent[1])
    except StopIteration as stop:
        return Run(stop.value, calls, sent_calls, replies)


def options_in(prompt):
    return [line[2:] for line in prompt.partition("Options:\n")[2].splitlines()]


def everything(prompt):
    return " | ".join(options_in(prompt))


def evenly(prompt):
    return "\n".join(f"{option} = 1" for option in options_in(prompt))
