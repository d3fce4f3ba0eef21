package transport

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/dsh-go/dsh/internal/jsonx"
)

// parseError finds the cause in a body, in whichever shape a provider gives it.
func parseError(body []byte) apiError {
	body = body[:min(len(body), maxErrorBytes)]
	value, _ := jsonx.Decode[any](body) // A body that is not JSON has no fields.
	if list, ok := value.([]any); ok && len(list) > 0 {
		value = list[0] // Gemini wraps its error in an array.
	}
	e := apiError{message: messageIn(value), whole: plainWords(string(body))}
	fields, _ := value.(map[string]any)
	if inner, ok := fields["error"].(map[string]any); ok {
		fields = inner
	}
	// OpenRouter's own message says only that the vendor behind it failed.
	metadata, _ := fields["metadata"].(map[string]any)
	if raw, ok := metadata["raw"].(string); ok && raw != "" {
		upstream, _ := jsonx.Decode[any]([]byte(raw))
		e.message += ": " + cmp.Or(messageIn(upstream), raw)
	}
	if status, err := strconv.Atoi(fmt.Sprint(fields["code"])); err == nil && status >= 400 && status <= 599 {
		e.status = status
	}
	words := cmp.Or(e.message, plainText(body))
	e.detail = plainWords(fmt.Sprintf("%v; %v; %v; %s", fields["code"], fields["type"], metadata["error_type"], words))
	return e
}

// messageIn returns the words of an error, however deep they lie.
func messageIn(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case []any:
		var messages []string
		for _, element := range value {
			if message := messageIn(element); message != "" {
				messages = append(messages, message)
			}
		}
		return strings.Join(messages, "; ")
	case map[string]any:
		if inner, ok := value["error"].(map[string]any); ok {
			value = inner
		}
		for _, key := range []string{"message", "msg", "detail", "error_description", "error", "errors"} {
			if message := messageIn(value[key]); message != "" {
				return placeOf(value) + message
			}
		}
	}
	return ""
}

// placeOf names the field that a validation error is about, as Mistral and vLLM report it.
func placeOf(fields map[string]any) string {
	if place, ok := fields["loc"].([]any); ok {
		return fmt.Sprint(place) + " "
	}
	return ""
}

// plainText returns a body. Of a web page, whose markup would hide the cause, it returns the title.
func plainText(body []byte) string {
	words := strings.TrimSpace(string(body))
	if !strings.HasPrefix(words, "<") {
		return words
	}
	if title := regexp.MustCompile(`(?i)<(?:title|h1)>([^<]+)`).FindStringSubmatch(words); title != nil {
		return strings.TrimSpace(title[1])
	}
	return ""
}
