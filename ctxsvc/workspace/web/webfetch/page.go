package webfetch

import (
	"cmp"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/workspace/web"
	"github.com/dsh-go/dsh/internal/text"
)

type page struct {
	URL       string `json:"url" doc:"after any redirects"`
	Content   string `json:"content"`
	Truncated bool   `json:"truncated"`
}

func (f fetcher) read(from *url.URL, got response) (page, error) {
	content, err := textOf(from, got)
	if got.status/100 != 2 {
		return page{}, web.FetchFailed.Errorf("%.300s answered %d %s. %s",
			from.Redacted(), got.status, http.StatusText(got.status), text.Line(content, 500))
	}
	if err != nil {
		return page{}, web.FetchFailed.Errorf("cannot read %.300s: %w", from.Redacted(), err)
	}
	kept := text.Clip(content, f.MaxChars)
	return page{from.Redacted(), kept, got.truncated || kept != content}, nil
}

func textOf(from *url.URL, got response) (string, error) {
	if len(got.body) == 0 {
		return "", nil
	}
	contentType := cmp.Or(got.contentType, http.DetectContentType(got.body))
	mediaType, _, _ := mime.ParseMediaType(contentType) // A bad parameter still leaves the type.
	isHTML := mediaType == "text/html" || mediaType == "application/xhtml+xml"
	// Servers label source files with all sorts of types, so the bytes say what is text.
	if !isHTML && !strings.HasPrefix(mediaType, "text/") && !strings.HasPrefix(http.DetectContentType(got.body), "text/") {
		return "", fmt.Errorf("it is %.100s, not text: download it with a command instead", mediaType)
	}
	content, err := decode(got, isHTML)
	if err != nil || !isHTML {
		return content, err
	}
	return markdownOf(from, content)
}
