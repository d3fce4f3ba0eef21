# Serves a program over JSON-RPC.
- {id: tool-ask-user, disabled: true} # the protocol has no way to answer
- insert:
    - {id: jsonrpc, name: jsonrpc}
