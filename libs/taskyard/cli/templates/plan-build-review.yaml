kind: Workflow
name: plan-build-review
description: A person approves a plan, then one agent builds and another reviews.
approval: true
nodes:
  - id: plan
    agent: coder
    prompt: |
      Read the code and write a short plan as your answer: what to change, where, and how to test it.
      Change no files.
    review: {by: person}
  - id: build
    agent: coder
    needs: [plan]
    prompt: Carry out the plan, with tests. Say where you left it, and why.
    review:
      by: agent
      agent: reviewer
      prompt: Approve only if the change does what the issue asks, follows the plan, and is tested.
