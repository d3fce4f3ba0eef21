package wire

import "github.com/dsh-go/dsh/runtime/abi"

// A request whose body is sent in pieces.
const (
	// Upload does what [FetchStream] does, for a request whose body goes on with each [WriteBody]. An item
	// with the upload's id comes before the response. A redirect that would repeat the body is not followed.
	//
	// Service: none. Grant: http:HOST.
	Upload abi.Paced[HTTPRequest, HTTPPiece, abi.None] = "http.upload"
	// WriteBody adds to the body of an [Upload], and answers once the connection has taken it.
	//
	// Service: none. Grant: none.
	WriteBody abi.Method[BodyPiece, abi.None] = "http.write"
)

// BodyPiece is a part of a request's body.
type BodyPiece struct {
	Upload string `json:"upload"`
	Data   []byte `json:"data,omitzero"`
	End    bool   `json:"end,omitzero" doc:"the body ends after this data"`
}

// WebSockets.
const (
	// OpenSocket connects a WebSocket, which lasts as long as the call. The first item has its id, and each
	// later one is a message from the server. The reply says how it was closed.
	//
	// Service: none. Grant: http:HOST.
	OpenSocket abi.Paced[SocketRequest, SocketMessage, SocketClose] = "websocket.open"
	// SendSocket sends a message on a socket of the plugin's, and answers once the connection has taken it.
	//
	// Service: none. Grant: none.
	SendSocket abi.Method[SocketMessage, abi.None] = "websocket.send"
	// CloseSocket closes a socket of the plugin's, and tells the server why.
	//
	// Service: none. Grant: none.
	CloseSocket abi.Method[SocketClose, abi.None] = "websocket.close"
)

// SocketRequest is a WebSocket to open.
type SocketRequest struct {
	URL       string            `json:"url" doc:"starts with ws:// or wss://"`
	Headers   map[string]string `json:"headers,omitzero"`
	Protocols []string          `json:"protocols,omitzero" doc:"the subprotocols to offer"`
	TimeoutMs int64             `json:"timeoutMs,omitzero" doc:"for the handshake, and for each message that is sent; 30 s if left out"`
	Key       HTTPKey           `json:"key,omitzero"`
}

// SocketMessage is a whole message: binary if it has data, or else text.
type SocketMessage struct {
	Socket   string `json:"socket,omitzero" doc:"the id, in the first item and in what the plugin sends"`
	Protocol string `json:"protocol,omitzero" doc:"in the first item, the subprotocol that the server chose"`
	Text     string `json:"text,omitzero"`
	Data     []byte `json:"data,omitzero"`
}

// SocketClose is why a WebSocket was closed.
type SocketClose struct {
	Socket string `json:"socket,omitzero" doc:"the id, in what the plugin sends"`
	Code   int    `json:"code,omitzero" doc:"1000, a normal closure, if left out"`
	Reason string `json:"reason,omitzero"`
}
