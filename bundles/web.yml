# Serves the browser app.
- id: system-prompt
  config:
    persona: You are a coding agent powered by the {{model}} model. Your working directory is {{cwd}}.
- id: session-title-llm
  disabled: false
- insert:
    - {id: web-app, name: web-app}
