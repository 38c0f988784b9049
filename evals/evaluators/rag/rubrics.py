"""The rubrics that the ready-made judges use unless a spec gives its own."""

FAITHFULNESS = """\
A claim is one statement of fact that the answer makes. Greetings, questions, offers of help and admissions of not \
knowing are no claims.
A claim is supported if the passages state it, or if it follows from them with no further knowledge.
It is not supported if the passages contradict it or are silent on it, even if it is true.
Names, figures, dates and conditions must agree. A claim that drops a condition, or is more certain than its passage, \
is not supported."""

CONTEXT_RELEVANCE = """\
A passage is relevant if it holds information that helps to answer the question, or a part of the question.
Sharing a topic or some words with the question is not enough.
Judge each passage by itself. It need not be sufficient, and it does not matter whether it is true."""

ANSWER_RELEVANCE = """\
The answer responds to what was asked, and to every part of it.
It fails if it answers another question, evades or declines the question, or buries its response in unrelated matter.
Do not judge whether it is true."""

CORRECTNESS = """\
The answer states every fact of the expected output that the question asks for, and contradicts none of its facts.
Names, figures, dates and conditions must agree. Wording, order and format may differ.
Further detail is fine unless it changes the meaning. An answer that hedges between several possibilities fails."""
