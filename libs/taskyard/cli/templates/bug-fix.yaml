kind: Workflow
name: bug-fix
description: A failing test comes first, then the fix, then a review.
approval: true
nodes:
  - id: reproduce
    agent: coder
    prompt: |
      Add one test that fails because of this bug, and run it to see it fail. Do not fix the bug.
      Answer with the command that runs the test.
  - id: fix
    agent: coder
    needs: [reproduce]
    prompt: Fix the cause, so that the new test passes as it is. Then run the other tests.
    review:
      by: agent
      agent: reviewer
      prompt: Approve only if the cause is fixed and the new test was not weakened.
