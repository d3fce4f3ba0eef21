# Runs one task and prints the answer.
- id: system-prompt
  config:
    persona: You are a coding agent powered by the {{model}} model. Your working directory is {{cwd}}.
- insert:
    - {id: headless-runner, name: headless-runner}
