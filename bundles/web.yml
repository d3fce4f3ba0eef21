# Serves the browser app.
- id: session-title-llm
  disabled: false
- insert:
    - {id: web-app, name: web-app}
