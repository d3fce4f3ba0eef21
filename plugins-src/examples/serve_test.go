package examples_test

import (
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

func TestSchedulerRunsEachTimeOnceWhateverElseIsUp(t *testing.T) {
	t.Parallel()
	s := installServed(t, "scheduler", `{jobs: [{name: tick, cron: "* * * * * *", prompt: Say tock.}]}`, modeltest.Steps(modeltest.Say("tock")))
	assert.Contains(t, s.consent, "the schedule tick")
	assert.Contains(t, s.consent, "changing no file, in the workspace")
	assert.Contains(t, s.consent, "spend 1000000 tokens a day")
	s.succeed("-p", "a person's task")
	assert.NoFileExists(t, filepath.Join(s.Home, "plugin-state", "scheduler.schedules"), "a short command starts no schedule")
	runOn := func() {
		before := len(s.Model.Requests())
		dshtest.Eventually(t, func() bool { return len(s.Model.Requests()) >= before+2 }, "two more runs")
	}

	first := s.serve()
	assert.Contains(t, first.Output(), "scheduler: schedule tick (* * * * * *, next at ")
	assert.NotContains(t, first.Output(), "listening")
	second := s.Start("serve")
	s.await(second, "waiting to take over", 1)
	runOn()
	s.swap(first)
	runOn()
	s.stop(first)
	s.await(second, "dsh serve: ready", 1)
	runOn()
	assert.Contains(t, s.succeed("-p", "/scheduled tick"), "tock")
	assert.NotContains(t, second.Output(), "asks for")
	s.succeed("config", "set", "scheduler", "tokensPerDay=5")
	s.await(second, "scheduler asks for tokens-per-day:5, which it has not been granted", 1)
	s.succeed("plugin", "remove", "scheduler")
	s.await(second, "scheduler: schedule tick is gone", 1)

	runs := regexp.MustCompile(`\[scheduler\] tick \S+`).FindAllString(s.succeed("session", "list"), -1)
	assert.GreaterOrEqual(t, len(runs), 6)
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(runs))), len(runs), "no time is run twice")
	s.succeed("-p", "--continue", "and more")
	last := s.Model.Requests()[len(s.Model.Requests())-1]
	assert.False(t, last.Mentions("Say tock."), "--continue passes over a plugin's sessions")
	s.stop(second)
}

func TestWebhookHasARouteOfItsOwn(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	s := installServed(t, "webhook", "{secret: sixteen-letters-or-more}", func(r *modeltest.Request) modeltest.Reply {
		select {
		case <-release:
		case <-r.Context.Done():
		}
		return modeltest.Say("built")
	})
	p := s.serve("--port", "0")
	site := regexp.MustCompile(`http://\S+`).FindString(p.Output())
	send := func(method, path string, header ...string) (int, string) {
		request, err := http.NewRequestWithContext(t.Context(), method, site+path, strings.NewReader("Build it."))
		require.NoError(t, err)
		request.Header.Set("Authorization", "Bearer sixteen-letters-or-more")
		request.Header.Set("Idempotency-Key", "1")
		if header != nil {
			request.Header.Set(header[0], header[1])
			request.Host = request.Header.Get("Host")
		}
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return response.StatusCode, string(body)
	}
	status := func(code int, _ string) int { return code }

	assert.Equal(t, 401, status(send("POST", "/plugins/webhook", "Authorization", "Bearer guess")))
	assert.Equal(t, 403, status(send("POST", "/plugins/webhook", "Origin", "https://page.example")))
	assert.Equal(t, 403, status(send("GET", "/plugins/webhook", "Sec-Fetch-Site", "cross-site")))
	assert.Equal(t, 403, status(send("POST", "/plugins/webhook", "Host", "page.example")))
	assert.Equal(t, 404, status(send("POST", "/api/send")))
	code, id := send("POST", "/plugins/webhook")
	require.Equal(t, 202, code, id)
	s.swap(p)
	_, again := send("POST", "/plugins/webhook")
	assert.Equal(t, id, again)
	close(release)
	_, outcome := send("GET", "/plugins/webhook/"+id)
	assert.JSONEq(t, `{"answer": "built", "ending": "completed"}`, outcome)
	assert.Len(t, s.Model.Requests(), 1)
	assert.Contains(t, s.succeed("session", "show", id), "Plugin: webhook")

	s.succeed("plugin", "remove", "webhook")
	s.await(p, "is gone", 1)
	assert.Equal(t, 404, status(send("POST", "/plugins/webhook")))
	s.stop(p)
}

func TestMemoryRecallsPastSessions(t *testing.T) {
	t.Parallel()
	reading, release := make(chan struct{}, 2), make(chan struct{})
	s := installServed(t, "memory", "{}", func(r *modeltest.Request) modeltest.Reply {
		switch {
		case r.Mentions("Question: Which port?"):
			reading <- struct{}{}
			select {
			case <-release:
			case <-r.Context.Done():
			}
			return modeltest.Say("From memory: " + regexp.MustCompile(`assistant: .*`).FindString(r.Texts("user")[0]))
		case r.Mentions("Choose a port for the staging proxy"):
			return modeltest.Say("It is 8443.")
		case r.Step() < 2:
			return modeltest.Use("recall", `{"words": "staging proxy", "question": "Which port?"}`)
		}
		return modeltest.Say(strings.Join(r.Texts("tool"), "|"))
	})
	assert.Contains(t, s.consent, "list, search and read every conversation")
	s.succeed("-p", "Choose a port for the staging proxy.")

	p := s.Start("-p", "What did we decide?")
	dshtest.Eventually(t, func() bool { return len(reading) > 0 }, "the plugin's question")
	s.swap(p)
	close(release)
	require.Zero(t, p.Exit())
	assert.Equal(t, "From memory: assistant: It is 8443.|From memory: assistant: It is 8443.\n", p.Output())

	s.succeed("plugin", "remove", "memory")
	assert.NotContains(t, s.succeed("tool", "list"), "recall")
}
