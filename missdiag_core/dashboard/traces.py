"""What a system did on one graph: its steps with their exact prompts and raw replies, or its probabilities."""

import streamlit as st

from missdiag_core.analysis.case import Case
from missdiag_core.answers import EXITS, Trace
from missdiag_core.dashboard.text import say
from missdiag_core.notices import count

_NODES_LISTED = 10


def show_trace(case: Case, system: str, operator: str) -> None:
    trace = case.trace(system, operator)
    answer = case.answers.get((system, operator))
    if trace is None and answer and answer.text is not None:
        say("Raw reply:", tone="note")
        st.code(answer.text, language=None, wrap_lines=True)
    elif trace is None:
        say("No prompt or trace is stored for this graph.", tone="note")
    elif trace.steps:
        _show_steps(case, trace)
    else:
        likeliest = list(trace.probabilities.items())[:_NODES_LISTED]
        lines = (f"{probability:.3f}  {case.instance.label(node)}" for node, probability in likeliest)
        st.code("\n".join(lines) or "No source to start from.", language=None, wrap_lines=True)


def _show_steps(case: Case, trace: Trace) -> None:
    unparsed = sum(not step.parsed for step in trace.steps)
    cost = (
        f"{count(len(trace.steps), 'call')}, {unparsed} unparsed; "
        f"{trace.prompt_tokens:,} tokens in, {trace.reply_tokens:,} out."
    )
    invented = "; ".join(" → ".join(triple) for triple in trace.invented)
    say(f"Exit: {EXITS.get(trace.exit or '', trace.exit)}. {cost}", invented and f"Invented: {invented}", tone="note")
    exchanges = case.view.study.reader.exchanges([key for step in trace.steps for key in step.calls])
    for number, step in enumerate(trace.steps, start=1):
        say(f"{number}. {step.name} → {step.result}")
        with st.expander("Prompt and reply", expanded=len(trace.steps) == 1):
            for exchange in filter(None, map(exchanges.get, step.calls)):
                st.code(exchange.prompt, language=None, wrap_lines=True)
                if exchange.reasoning:
                    say("Reasoning, which is never read for answers:", tone="note")
                    st.code(exchange.reasoning, language=None, wrap_lines=True)
                if exchange.scores:
                    scores = ", ".join(f"{score:.2f}" for score in exchange.scores)
                    say(f"The options were ranked, with the log-likelihoods {scores}.", tone="note")
                else:
                    say("Raw reply, cut off at the token budget:" if exchange.cut_off else "Raw reply:", tone="note")
                    st.code(exchange.text, language=None, wrap_lines=True)
