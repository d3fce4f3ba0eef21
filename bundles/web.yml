# Stays up and reports reloads.
- id: system-prompt
  config:
    persona: You are a coding agent powered by the {{model}} model. Your working directory is {{cwd}}.
