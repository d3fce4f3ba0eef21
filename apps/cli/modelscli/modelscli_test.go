package modelscli_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dsh-go/dsh/dshtest"
)

func TestOnlyProvidersWithKeysAreListed(t *testing.T) {
	w := dshtest.NewWorld(t, nil)
	w.Env = append(w.Env, "MISTRAL_API_KEY=key")
	run := w.Run("models")
	assert.Zero(t, run.Exit())
	assert.Regexp(t, `deepseek-official/deepseek-flash +1000000 +yes`, run.Output())
	assert.Regexp(t, `mistral/devstral-2512 +262144 +no +0.4 +2\n`, run.Output())
	assert.NotContains(t, run.Output(), "openrouter")
	assert.Regexp(t, "Not set up.*openrouter", run.Errors())
}

func TestANamedProviderIsAsked(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v1/models" || r.Header.Get("Authorization") != "Bearer right-key" {
			http.Error(w, `{"error":"bad key wrong-key"}`, http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, `{"data":[{"id":"new"}]}`)
	}))
	defer server.Close()
	w := dshtest.NewWorld(t, nil)
	settings := "llm-openai: {providers: {groq: {baseURL: '" + server.URL + "/v1'}}}"
	dshtest.WriteFile(t, filepath.Join(w.Home, "settings.yaml"), settings)
	assert.Contains(t, w.Run("models", "groq").Errors(), "export GROQ_API_KEY")
	w.Env = append(w.Env, "GROQ_API_KEY=wrong-key")
	assert.Contains(t, w.Run("models", "groq").Errors(), "AUTH: bad key [redacted]")
	w.Env = append(w.Env, "GROQ_API_KEY=right-key")
	assert.Regexp(t, `groq/new +128000 +no +- +-\n`, w.Run("models", "groq").Output())
}
