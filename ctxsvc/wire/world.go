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
	NotLocal   fault.Code = "FS_NOT_LOCAL"
)

// A plugin's state, which outlives swaps and restarts and is shared by every dsh with the same home.
const (
	// GetState answers with the value of a key of the plugin's state, or null.
	//
	// Service: none. Grant: none.
	GetState abi.Method[string, json.RawMessage] = "state.get"
	// SetState sets a key of the plugin's state. It answers false, and changes nothing, if the value was not the
	// expected one.
	//
	// Service: none. Grant: none.
	SetState abi.Method[StateChange, bool] = "state.set"
	// ListState answers with the sorted keys of the plugin's state that have a prefix.
	//
	// Service: none. Grant: none.
	ListState abi.Method[string, []string] = "state.list"
)

// StateChange sets a key.
type StateChange struct {
	Key    string          `json:"key"`
	Value  json.RawMessage `json:"value" doc:"null removes the key"`
	Expect json.RawMessage `json:"expect,omitzero" doc:"what state.get must give for the change to be made"`
}

// AddTimer calls the plugin again and again, for no agent, never twice at once.
//
// Service: none. Grant: none.
const AddTimer abi.Hook[Timer, abi.None, abi.None] = "timers.every"

// Timer says how often.
type Timer struct {
	Name    string `json:"name"`
	EveryMs int64  `json:"everyMs" min:"10" doc:"the pause before each call"`
}

// Files. A relative path starts at the calling agent's workspace.
const (
	// ReadFile answers with the content of the file at a path.
	//
	// Service: none. Grant: read:DIR.
	ReadFile abi.Method[string, []byte] = "files.read"
	// ListFiles lists the directory at a path.
	//
	// Service: none. Grant: read:DIR.
	ListFiles abi.Method[string, []DirEntry] = "files.list"
	// StatFile describes what a path leads to.
	//
	// Service: none. Grant: read:DIR.
	StatFile abi.Method[string, FileInfo] = "files.stat"
	// LstatFile describes a link itself, and anything else as [StatFile] does.
	//
	// Service: none. Grant: read:DIR.
	LstatFile abi.Method[string, FileInfo] = "files.lstat"
	// WriteFile replaces a file atomically, and makes directories as needed.
	//
	// Service: none. Grant: write:DIR.
	WriteFile abi.Method[File, abi.None] = "files.write"
	// AppendFile adds to the end of a file, and makes it and its directories as needed.
	//
	// Service: none. Grant: write:DIR.
	AppendFile abi.Method[File, abi.None] = "files.append"
	// WriteFileAt writes a part of a file that exists.
	//
	// Service: none. Grant: write:DIR.
	WriteFileAt abi.Method[FilePart, abi.None] = "files.writeAt"
	// MakeDir makes a directory and those that are missing above it, with a mode less the umask, and answers with how
	// many it made. It fails if the name is taken.
	//
	// Service: none. Grant: write:DIR.
	MakeDir abi.Method[FileMode, int] = "files.mkdir"
	// ChmodFile sets the permissions of a file or a directory.
	//
	// Service: none. Grant: write:DIR.
	ChmodFile abi.Method[FileMode, abi.None] = "files.chmod"
	// RemoveFile removes the file or the empty directory at a path.
	//
	// Service: none. Grant: write:DIR.
	RemoveFile abi.Method[string, abi.None] = "files.remove"
	// RenameFile moves a file, a link or a directory atomically, and makes directories as needed. Both names need the
	// grant.
	//
	// Service: none. Grant: write:DIR.
	RenameFile abi.Method[FileMove, abi.None] = "files.rename"
)

// File is a file to write.
type File struct {
	Path string `json:"path"`
	Data []byte `json:"data" doc:"base64"`
	Mode int    `json:"mode,omitzero" doc:"the permissions, less the umask, of a file that this creates"`
}

// FilePart is bytes to write into a file.
type FilePart struct {
	Path   string `json:"path"`
	Offset int64  `json:"offset" min:"0"`
	Data   []byte `json:"data" doc:"base64"`
}

// FileMode gives permissions to a path.
type FileMode struct {
	Path string `json:"path"`
	Mode int    `json:"mode" doc:"only the nine bits of 0o777 count"`
}

// FileMove gives a file another name.
type FileMove struct {
	From string `json:"from"`
	To   string `json:"to" doc:"a file, a link or an empty directory there is replaced"`
}

// FileInfo describes a file, a directory or a link.
type FileInfo struct {
	Path string `json:"path" doc:"absolute, with its links followed; in the private directory, relative to that"`
	Dir  bool   `json:"dir,omitzero"`
	Size int64  `json:"size"`

	ModifiedMs int64  `json:"modifiedMs,omitzero" doc:"when it was last written, since 1970"`
	Mode       int    `json:"mode,omitzero" doc:"the kind and the permissions, as stat(2) gives them, if they are known"`
	Link       string `json:"link,omitzero" doc:"where it points, if it is a link"`
}

// DirEntry is a name in a directory.
type DirEntry struct {
	Name string `json:"name"`
	Dir  bool   `json:"dir,omitzero"`
	Link bool   `json:"link,omitzero" doc:"a link to a directory is not a directory"`
}

// Fetch makes an HTTP request. The URL and each redirect need the grant.
//
// Service: none. Grant: http:HOST.
const Fetch abi.Method[HTTPRequest, HTTPResponse] = "http.fetch"

// FetchStream does what [Fetch] does for a response of any size, which comes as it arrives. Its timeout is for each wait
// on the server.
//
// Service: none. Grant: http:HOST.
const FetchStream abi.Paced[HTTPRequest, HTTPPiece, abi.None] = "http.stream"

// HTTPPiece is a part of a response. The first has the status and headers, and the rest have data.
type HTTPPiece struct {
	Upload  string            `json:"upload,omitzero" doc:"the id for http.write, alone in the first item of an upload"`
	Status  int               `json:"status,omitzero"`
	Headers map[string]string `json:"headers,omitzero" doc:"by lower-case name"`
	URL     string            `json:"url,omitzero" doc:"where redirects led, unless the request had a key"`
	Data    []byte            `json:"data,omitzero" doc:"base64"`
}

// HTTPKey asks the host to add a credential to a request. It needs the grant key:NAME@HOST.
type HTTPKey struct {
	Name   string `json:"name" doc:"the credential, such as ACME_API_KEY"`
	Header string `json:"header,omitzero" enum:"authorization,x-api-key,api-key,x-goog-api-key" doc:"authorization if left out, where it follows the scheme"`
	Scheme string `json:"scheme,omitzero" enum:"Bearer,Bot,Key,Token,token" doc:"Bearer if left out"`
}

// HTTPRequest is a request to make.
type HTTPRequest struct {
	URL       string            `json:"url"`
	Method    string            `json:"method,omitzero" doc:"GET if left out"`
	Headers   map[string]string `json:"headers,omitzero"`
	Body      []byte            `json:"body,omitzero" doc:"base64"`
	TimeoutMs int64             `json:"timeoutMs,omitzero" doc:"30 s if left out"`
	Key       HTTPKey           `json:"key,omitzero"`

	NoRedirects bool `json:"noRedirects,omitzero" doc:"a redirect is the response, and is not followed"`
}

// HTTPResponse is an answer of any status.
type HTTPResponse struct {
	Status  int               `json:"status"`
	Headers map[string]string `json:"headers" doc:"by lower-case name"`
	Body    []byte            `json:"body" doc:"base64"`
}
