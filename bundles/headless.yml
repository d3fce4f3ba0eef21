# Runs one task and prints the answer.
- insert:
    - {id: headless-runner, name: headless-runner}
