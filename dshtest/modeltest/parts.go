package modeltest

import (
	"bytes"
	"encoding/json"
)

// UnmarshalJSON also reads content that is a list of parts, whose texts it joins.
func (m *Message) UnmarshalJSON(data []byte) error {
	type plain Message
	whole := struct {
		*plain
		Content json.RawMessage `json:"content"`
	}{plain: (*plain)(m)}
	if err := json.Unmarshal(data, &whole); err != nil || whole.Content == nil {
		return err
	}
	if !bytes.HasPrefix(whole.Content, []byte("[")) {
		return json.Unmarshal(whole.Content, &m.Content)
	}
	var parts []struct {
		Text     string                `json:"text"`
		ImageURL *struct{ URL string } `json:"image_url"`
	}
	if err := json.Unmarshal(whole.Content, &parts); err != nil {
		return err
	}
	m.Content = new("")
	for _, part := range parts {
		*m.Content += part.Text
		if part.ImageURL != nil {
			m.Images = append(m.Images, part.ImageURL.URL)
		}
	}
	return nil
}
