kind: Workflow
name: parallel-feature
description: Code, tests and docs are written side by side from one design, then joined.
max_parallel: 3
approval: true
nodes:
  - id: design
    agent: coder
    prompt: |
      Design the feature as your answer: names, signatures, behaviour and errors, so exactly that three
      people can write its code, its tests and its docs without talking. Change no files.
  - id: code
    agent: coder
    needs: [design]
    prompt: Write the code as designed. Others write the tests and the docs.
  - id: tests
    agent: coder
    needs: [design]
    prompt: Write the tests as designed. They may fail for now, since others write the code.
  - id: docs
    agent: coder
    needs: [design]
    prompt: Write the docs as designed. Others write the code and the tests.
  - id: join
    agent: coder
    needs: [code, tests, docs]
    prompt: Run the tests, and mend whatever the code, the tests and the docs disagree on.
    review:
      by: agent
      agent: reviewer
      prompt: Approve only if the feature is whole and its tests pass.
