# Serves an editor over the Agent Client Protocol.
- {id: tool-ask-user, disabled: true} # the model asks in its reply instead
- insert:
    - {id: acp, name: acp}
