# Serves an editor over the Agent Client Protocol.
- id: system-prompt
  config:
    persona: You are a coding agent powered by the {{model}} model. Your working directory is {{cwd}}.
- {id: tool-ask-user, disabled: true} # the model asks in its reply instead
- insert:
    - {id: acp, name: acp}
