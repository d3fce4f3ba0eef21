package wire

import (
	"encoding/json"

	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/fault"
)

// The codes of the methods in this file.
const (
	OverLimit  fault.Code = "PLUGIN_OVER_LIMIT"
	NoSuchFile fault.Code = "FS_NOT_FOUND"
)

// A plugin's state, which outlives swaps and restarts and is shared by every dsh with the same home.
const (
	// GetState answers with the value of a key, or null.
	GetState abi.Method[string, json.RawMessage] = "state.get"
	// SetState answers false, and changes nothing, if the value was not the expected one.
	SetState abi.Method[StateChange, bool] = "state.set"
	// ListState answers with the sorted keys that have a prefix.
	ListState abi.Method[string, []string] = "state.list"
)

// StateChange sets a key.
type StateChange struct {
	Key    string          `json:"key"`
	Value  json.RawMessage `json:"value" doc:"null removes the key"`
	Expect json.RawMessage `json:"expect,omitzero" doc:"what state.get must give for the change to be made"`
}

// AddTimer calls the guest again and again, for no agent, never twice at once.
const AddTimer abi.Hook[Timer, abi.None, abi.None] = "timers.every"

// Timer says how often.
type Timer struct {
	Name    string `json:"name"`
	EveryMs int64  `json:"everyMs" min:"10" doc:"the pause before each call"`
}

// Files. A relative path starts at the calling agent's workspace. They need the
// grant read:DIR or write:DIR.
const (
	ReadFile   abi.Method[string, []byte]     = "files.read"
	ListFiles  abi.Method[string, []DirEntry] = "files.list"
	WriteFile  abi.Method[File, abi.None]     = "files.write"  // atomically, making directories as needed
	RemoveFile abi.Method[string, abi.None]   = "files.remove" // or an empty directory
)

// File is a file to write.
type File struct {
	Path string `json:"path"`
	Data []byte `json:"data" doc:"base64"`
}

// DirEntry is a name in a directory.
type DirEntry struct {
	Name string `json:"name"`
	Dir  bool   `json:"dir,omitzero"`
}

// Fetch makes an HTTP request. It needs the grant http:HOST for the URL and for each redirect.
const Fetch abi.Method[HTTPRequest, HTTPResponse] = "http.fetch"

// FetchStream is [Fetch] for a response of any size, which comes as it arrives. Its
// timeout is for each wait on the server.
const FetchStream abi.Paced[HTTPRequest, HTTPPiece, abi.None] = "http.stream"

// HTTPPiece is a part of a response. The first has the status and headers, and the rest have data.
type HTTPPiece struct {
	Status  int               `json:"status,omitzero"`
	Headers map[string]string `json:"headers,omitzero" doc:"by lower-case name"`
	Data    []byte            `json:"data,omitzero" doc:"base64"`
}

// HTTPKey asks the host to add a credential to a request. It needs the grant key:NAME@HOST.
type HTTPKey struct {
	Name   string `json:"name" doc:"the credential, such as ACME_API_KEY"`
	Header string `json:"header,omitzero" enum:"authorization,x-api-key,api-key,x-goog-api-key" doc:"authorization if left out, where it goes as a bearer token"`
}

// HTTPRequest is a request to make.
type HTTPRequest struct {
	URL       string            `json:"url"`
	Method    string            `json:"method,omitzero" doc:"GET if left out"`
	Headers   map[string]string `json:"headers,omitzero"`
	Body      []byte            `json:"body,omitzero" doc:"base64"`
	TimeoutMs int64             `json:"timeoutMs,omitzero" doc:"30 s if left out"`
	Key       HTTPKey           `json:"key,omitzero"`
}

// HTTPResponse is an answer of any status.
type HTTPResponse struct {
	Status  int               `json:"status"`
	Headers map[string]string `json:"headers" doc:"by lower-case name"`
	Body    []byte            `json:"body" doc:"base64"`
}
