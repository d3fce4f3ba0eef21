package acp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/coder/acp-go-sdk"

	"github.com/dsh-go/dsh/internal/jsonx"
)

// sieve takes out of the editor's requests the MCP servers that the protocol's library
// cannot decode, for one of which it would refuse the whole request.
type sieve struct {
	lines  *bufio.Reader
	logger *slog.Logger
	unread []byte
	err    error
}

func newSieve(in io.Reader, logger *slog.Logger) *sieve {
	const longestSifted = 256 << 10
	return &sieve{lines: bufio.NewReaderSize(in, longestSifted), logger: logger}
}

func (s *sieve) Read(p []byte) (int, error) {
	if len(s.unread) == 0 && s.err == nil {
		line, err := s.lines.ReadSlice('\n')
		if !errors.Is(err, bufio.ErrBufferFull) {
			s.err = err
		}
		s.unread = s.sift(line)
	}
	if len(s.unread) == 0 {
		return 0, s.err
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

// sift leaves any other fault for the library to report.
func (s *sieve) sift(line []byte) []byte {
	if !bytes.Contains(line, []byte(`"mcpServers"`)) {
		return line
	}
	var request, params map[string]json.RawMessage
	var entries, kept []json.RawMessage
	if json.Unmarshal(line, &request) != nil || json.Unmarshal(request["params"], &params) != nil ||
		json.Unmarshal(params["mcpServers"], &entries) != nil {
		return line
	}
	for i, entry := range entries {
		if err := json.Unmarshal(entry, new(acp.McpServer)); err != nil {
			s.logger.Warn(fmt.Sprintf("mcpServers[%d] is left out: it is not a stdio, http or sse entry", i))
		} else {
			kept = append(kept, entry)
		}
	}
	if len(kept) == len(entries) {
		return line
	}
	params["mcpServers"] = jsonx.Must(append([]json.RawMessage{}, kept...))
	request["params"] = jsonx.Must(params)
	return append(jsonx.Must(request), '\n')
}
