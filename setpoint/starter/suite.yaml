# yaml-language-server: $schema=suite.schema.json
name: starter

# A command gets each case's input as JSON on stdin, and prints its answer. It runs where this file is.
agent:
  command: python3 agent.py

# Or a service:
#   url: http://localhost:8080/answer
#   headers: {Authorization: "Bearer ${AGENT_TOKEN}"}
#
# Or a prompt, with a connection for it:
#   model: local:llama3
#   instructions: Sort the message into billing, shipping or other. Answer with that word.
#   prompt: "{{ message }}"
# connections:
#   - {name: local, provider: openai-compatible, baseUrl: "http://localhost:11434/v1"}

# Or a file, such as `cases: cases.csv`.
cases:
  - name: charged-twice
    input: {message: I was charged twice this month.}
    expectedOutput: billing
  - name: late-parcel
    input: {message: "Where is my parcel? It was due on Monday."}
    expectedOutput: shipping
  - name: opening-hours
    input: {message: "When are you open?"}
    expectedOutput: other

evaluators:
  - type: equals_expected
  - type: max_duration
    seconds: 30

gate:
  minPassScore: 0.9
  maxRegressions: 0
