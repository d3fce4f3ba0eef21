package lsp

import (
	"encoding/json"
	"net/url"
	"strings"
)

// position counts from zero, and its character in UTF-16 code units.
type position struct {
	Line      int `json:"line"`
	Character int `json:"character"`
}

type span struct {
	Start position `json:"start"`
	End   position `json:"end"`
}

type location struct {
	URI   string `json:"uri"`
	Range span   `json:"range"`
}

type hover struct {
	Contents string `json:"contents"`
	Range    *span  `json:"range,omitzero"`
}

type diagnostic struct {
	Range    span   `json:"range"`
	Severity int    `json:"severity"`
	Message  string `json:"message"`
}

// isError also holds for a diagnostic with no severity, as the protocol advises.
func (d diagnostic) isError() bool { return d.Severity <= 1 }

func uriOf(path string) string { return (&url.URL{Scheme: "file", Path: path}).String() }

// pathOf returns what is not a file's URI as it is. Servers differ in what they escape, so only paths are compared.
func pathOf(uri string) string {
	if parsed, err := url.Parse(uri); err == nil && parsed.Scheme == "file" {
		return parsed.Path
	}
	return uri
}

func documentID(path string) object { return object{"uri": uriOf(path)} }

// oneOrMany returns the elements of an array, nothing for null, and any other value alone.
func oneOrMany(value json.RawMessage) (list []json.RawMessage) {
	if len(value) > 0 && json.Unmarshal(value, &list) != nil {
		return []json.RawMessage{value}
	}
	return list
}

// decodeLocations takes locations and links to locations.
func decodeLocations(result json.RawMessage) ([]location, error) {
	locations := []location{}
	for _, element := range oneOrMany(result) {
		var found struct {
			URI, TargetURI              string
			Range, TargetSelectionRange *span
		}
		switch err := decode(element, &found); {
		case err != nil:
			return nil, err
		case found.URI != "" && found.Range != nil:
			locations = append(locations, location{found.URI, *found.Range})
		case found.TargetURI != "" && found.TargetSelectionRange != nil:
			locations = append(locations, location{found.TargetURI, *found.TargetSelectionRange})
		default:
			return nil, MalformedResponse.Errorf("it answered %.200s, which is not a location", element)
		}
	}
	return locations, nil
}

// decodeHover takes each of the forms that the protocol has had. It returns nil if there is no text.
func decodeHover(result json.RawMessage) (*hover, error) {
	var found struct {
		Contents json.RawMessage
		Range    *span
	}
	if len(result) > 0 {
		if err := decode(result, &found); err != nil {
			return nil, err
		}
	}
	var parts []string
	for _, element := range oneOrMany(found.Contents) {
		var part struct{ Language, Value string }
		if json.Unmarshal(element, &part.Value) != nil {
			if err := decode(element, &part); err != nil {
				return nil, err
			}
		}
		if part.Language != "" {
			part.Value = "```" + part.Language + "\n" + part.Value + "\n```"
		}
		parts = append(parts, part.Value)
	}
	if contents := strings.TrimSpace(strings.Join(parts, "\n\n")); contents != "" {
		return &hover{contents, found.Range}, nil
	}
	return nil, nil
}
