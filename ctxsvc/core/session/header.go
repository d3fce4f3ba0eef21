package session

import (
	"strings"
	"unicode"

	"github.com/google/uuid"

	"github.com/dsh-go/dsh/internal/jsonx"
)

// FormatVersion is the version of headers and events. Adding a type of event
// does not change it.
const FormatVersion = 0

// Header describes a session. It is fixed at creation.
type Header struct {
	Version         int    `json:"version"`
	ID              string `json:"id"`
	CreatedAt       int64  `json:"createdAt"`    // Unix milliseconds
	Cwd             string `json:"cwd,omitzero"` // HOST:DIR on another machine
	ParentSession   string `json:"parentSession,omitzero"`
	SeedLength      int    `json:"seedLength,omitzero"` // how many leading events were inherited
	Origin          string `json:"origin,omitzero"`     // empty for a conversation with a person
	DelegationDepth int    `json:"delegationDepth,omitzero"`
	Plugin          string `json:"plugin,omitzero"` // whose it is, if a plugin began it
}

// The origins of sessions that are not a person's conversations.
const (
	OriginSubagent = "subagent"  // a delegated child
	OriginToolCall = "tool-call" // what a tool acts for when it is called by hand
)

// Label returns a session's title for a list, with the name of the plugin whose session it is.
func (h Header) Label(title string) string {
	if h.Plugin == "" {
		return title
	}
	return "[" + h.Plugin + "] " + title
}

// NewID returns a fresh session id.
func NewID() string { return "session-" + uuid.NewString() }

// CheckID refuses an id that could not be shown or stored as it is.
func CheckID(id string) error {
	unprintable := func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }
	if id == "" || len(id) > 128 || strings.ContainsFunc(id, unprintable) {
		return InvalidID.Errorf("session id %.140q must be 1 to 128 bytes of printable text", id)
	}
	return nil
}

// CheckVersion refuses a format that this release does not read, saying whether
// it is newer or older. what names the thing that has it.
func CheckVersion(what string, found, known int) error {
	switch {
	case found > known:
		const message = "%s has format %d, from a newer dsh (this one reads %d): upgrade dsh"
		return Unsupported.Errorf(message, what, found, known)
	case found < known:
		return Unsupported.Errorf("%s has format %d, which is older than this dsh reads (%d)", what, found, known)
	}
	return nil
}

// ParseHeader decodes a stored header. It looks at the version before the shape,
// so that a newer log is not taken for a damaged one.
func ParseHeader(what string, data []byte) (Header, error) {
	header, err := jsonx.Decode[Header](data)
	if err != nil {
		versioned, _ := jsonx.Decode[struct {
			Version int `json:"version"`
		}](data)
		header = Header{Version: versioned.Version}
	}
	if err := CheckVersion(what, header.Version, FormatVersion); err != nil {
		return header, err
	}
	if err == nil {
		err = CheckID(header.ID)
	}
	if err != nil {
		return header, Corrupt.Errorf("%s has a damaged header: %w", what, err)
	}
	return header, nil
}
