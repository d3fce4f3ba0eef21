# Chats in a terminal.
- id: session-title-llm
  disabled: false
- insert:
    - {id: chat-app, name: chat-app}
