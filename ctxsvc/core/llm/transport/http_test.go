package transport

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
)

// slowReader takes a millisecond over each read.
type slowReader struct{}

func (slowReader) Read([]byte) (int, error) {
	time.Sleep(time.Millisecond)
	return 1, nil
}

func TestOnlyAGrowingReplyIsWaitedForWithoutEnd(t *testing.T) {
	size := 0
	body := &watchedBody{Reader: slowReader{}, limit: time.Millisecond, watchdog: time.AfterFunc(time.Hour, func() {})}
	body.size = func() int { return size }
	for size = range 20 {
		_, err := body.Read(make([]byte, 1))
		require.NoError(t, err)
	}
	_, err := io.ReadAll(body)
	assert.ErrorIs(t, err, llm.Timeout)
}

func TestWatchdogRestsBetweenReads(t *testing.T) {
	body := &watchedBody{Reader: strings.NewReader("a"), limit: time.Hour, watchdog: time.AfterFunc(time.Hour, func() {})}
	body.size = func() int { return 0 }
	_, err := body.Read(make([]byte, 1))
	require.NoError(t, err)
	assert.False(t, body.watchdog.Stop())
}

func TestRetryAfterInOtherForms(t *testing.T) {
	assert.EqualValues(t, 250, retryAfter(http.Header{"Retry-After-Ms": {"250"}, "Retry-After": {"1"}}))
	skewed := http.Header{"Date": {"Mon, 02 Jan 2006 15:04:05 GMT"}, "Retry-After": {"Mon, 02 Jan 2006 15:04:35 GMT"}}
	assert.EqualValues(t, 30_000, retryAfter(skewed))
}

func TestProxyVariables(t *testing.T) {
	for _, test := range []struct{ variables, url, proxy string }{
		{"HTTPS_PROXY=http://a.test HTTP_PROXY=http://b.test", "https://model.test", "http://a.test"},
		{"http_proxy=http://a.test ALL_PROXY=http://b.test", "http://model.test", "http://a.test"},
		{"ALL_PROXY=socks5://a.test", "https://model.test", "socks5://a.test"},
		{"ALL_PROXY=http://a.test NO_PROXY=model.test", "https://model.test", ""},
		{"ALL_PROXY=http://a.test", "http://127.0.0.1:1", ""},
	} {
		// Only the choice is looked at; nothing is dialled.
		proxy, err := envOf(t, strings.Fields(test.variables)...).Proxy()(httptest.NewRequest(http.MethodPost, test.url, nil))
		require.NoError(t, err)
		assert.Equal(t, test.proxy, proxy.Redacted(), test.variables)
	}
}

func TestRetryAfterAsADate(t *testing.T) {
	assert.Greater(t, retryAfter(http.Header{"Retry-After": {time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)}}), int64(60_000))
	for _, header := range []string{"", "-1", "NaN", "Mon, 02 Jan 2006 15:04:05 GMT"} {
		assert.Zero(t, retryAfter(http.Header{"Retry-After": {header}}), header)
	}
}

func envOf(t testing.TB, variables ...string) *launch.Env {
	dir := t.TempDir()
	env := launch.ReadEnv(variables, dir, dir, nil)
	return env
}

// KeyOf lets the tests that use a real codec make a key.
func KeyOf(secret string) Key { return Key{secret: secret} }
