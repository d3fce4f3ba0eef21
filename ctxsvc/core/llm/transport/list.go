package transport

import (
	"context"
	"io"
	"net/http"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
)

// ListModels asks a server for the ids of its models, at the path that OpenAI's API has for that.
func (c *Client) ListModels(ctx context.Context, baseURL string, key Key) ([]string, error) {
	if key.err != nil {
		return nil, key.err
	}
	get, err := http.NewRequestWithContext(ctx, http.MethodGet, baseURL, nil)
	if err != nil {
		return nil, err
	}
	get.URL = get.URL.JoinPath("models")
	get.Header.Set("User-Agent", c.userAgent)
	SetBearer(get, key.secret)
	response, err := c.http.Do(get)
	if err != nil {
		return nil, llm.Transport.Errorf("the connection to the model's server failed: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		failure := llm.FailureOf(Refusal(response, response.Body))
		failure.Message = text.Line(key.redact(failure.Message), maxMessageLength) + key.remedy(failure.Code)
		return nil, failure
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxContentBytes))
	if err != nil {
		return nil, llm.Transport.Errorf("the connection to the model's server failed: %w", err)
	}
	list, err := jsonx.Decode[struct {
		Data []struct {
			ID string `json:"id"`
		} `json:"data"`
	}](body)
	if err != nil {
		return nil, llm.MalformedResponse.Errorf("%s did not answer with a list of models", get.URL.Redacted())
	}
	ids := make([]string, len(list.Data))
	for i, model := range list.Data {
		ids[i] = model.ID
	}
	return ids, nil
}
