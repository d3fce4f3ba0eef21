# Stays up for the schedules, tasks and routes of plugins.
- {id: tool-ask-user, disabled: true} # the model asks in its reply instead
- insert:
    - {id: serve-app, name: serve-app}
