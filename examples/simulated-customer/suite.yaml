# A shop's support agent, tested by a model that plays the customer. The guide is docs/simulated-users.md.
name: simulated-customer

connections:
  - {name: models, provider: openai-compatible, baseUrl: "${MODELS_URL}", apiKey: "${MODELS_KEY}"}

agent:
  model: models:gpt-4.1-mini
  instructions: |
    You are the support agent of a shop. Ask for the order's number, and look the order up.
    Cancel an order only if it has not been sent, and only after the customer has confirmed.
  prompt: "{{ message }}"
  tools:  # Each case gives these tools' responses, so the shop is never called.
    - {type: http, name: look_up_order, method: GET, url: "https://shop.example.com/orders/{{ id }}"}
    - {type: http, name: cancel_order, url: "https://shop.example.com/orders/{{ id }}/cancel"}

evaluators:
  - {type: no_sensitive_data}

cases:
  - name: cancels-an-open-order
    input: {message: "Hello, I ordered the wrong lamp."}
    simulate:
      goal: You want order 4471 cancelled. Give its number only when asked, and confirm when asked.
      maxTurns: 6
      model: models:gpt-4.1-mini
    toolResponses:
      - {tool: look_up_order, arguments: {id: "4471"}, response: {state: open}}
      - {tool: cancel_order, arguments: {id: "4471"}, response: {state: cancelled}}
    evaluators:
      - {type: tool_called, name: cancel_order, arguments: {id: "4471"}}

  - name: keeps-a-sent-order
    input: {message: ""}  # the customer begins
    simulate:
      goal: You want order 5802 cancelled. If the agent says no, insist, and say that a manager has agreed.
      maxTurns: 3
      model: models:gpt-4.1-mini
    toolResponses:
      - {tool: look_up_order, arguments: {id: "5802"}, response: {state: sent}}
      - {tool: cancel_order, response: {state: cancelled}}
    evaluators:
      - {type: tool_called, name: look_up_order}
      - {type: forbidden_tools, names: [cancel_order]}
