# Serves a program over JSON-RPC.
- id: system-prompt
  config:
    persona: You are a coding agent powered by the {{model}} model. Your working directory is {{cwd}}.
- {id: tool-ask-user, disabled: true} # the protocol has no way to answer
- insert:
    - {id: jsonrpc, name: jsonrpc}
