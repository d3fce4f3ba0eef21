package mcp

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"
)

// callResult is a server's answer to a call. Its blocks are decoded one by one, so that a bad one costs only itself.
type callResult struct {
	Content    []json.RawMessage `json:"content"`
	Structured json.RawMessage   `json:"structuredContent"`
	IsError    bool              `json:"isError"`
}

// block has the fields of each kind of content.
type block struct {
	Type     string    `json:"type"`
	Text     string    `json:"text"`
	Data     string    `json:"data"`
	MIMEType string    `json:"mimeType"`
	Name     string    `json:"name"`
	URI      string    `json:"uri"`
	Resource *contents `json:"resource"`
}

// readResult is a server's answer to a request for a resource.
type readResult struct {
	Contents []*contents `json:"contents"`
}

// contents is a resource's text, or else its bytes.
type contents struct {
	URI      string `json:"uri"`
	MIMEType string `json:"mimeType"`
	Text     string `json:"text"`
	Blob     string `json:"blob"`
}

// decodeBytes reads base64. Against the protocol, some servers send a data: URL, or leave out the padding.
func decodeBytes(encoded string) ([]byte, error) {
	if strings.HasPrefix(encoded, "data:") {
		_, encoded, _ = strings.Cut(encoded, ",")
	}
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=\r\n"))
	if err != nil {
		return nil, errors.New("its data is not base64")
	}
	return data, nil
}
