package duty_test

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	_ "time/tzdata" // The machine may have no zones.

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/longwork/duty"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// serve is a process of dsh serve, which ends with stop.
func serve(t *testing.T, home string) (c *cordis.Context, roster *duty.Roster, stop func()) {
	c, roster = cordis.New(slog.New(slog.DiscardHandler)), duty.NewRoster()
	require.NoError(t, launch.Key.Provide(c, &launch.Info{Home: home}))
	require.NoError(t, duty.Key.Provide(c, roster))
	require.NoError(t, c.Go("roster", roster.Run))
	t.Cleanup(c.Instance().Dispose)
	return c, roster, c.Instance().Dispose
}

func TestCalendarsRunOnceWhenClocksChange(t *testing.T) {
	for _, c := range []struct{ cron, zone, from, want string }{
		{"0 9 * * MON-FRI", "Asia/Tokyo", "2026-01-02T00:00:00Z", "01-05 09:00 JST, 01-06 09:00 JST, 01-07 09:00 JST"},
		{"30 2 * * *", "America/New_York", "2026-03-07T00:00:00Z", "03-07 02:30 EST, 03-08 03:30 EDT, 03-09 02:30 EDT"},
		{"30 1 * * *", "America/New_York", "2026-10-31T00:00:00Z", "10-31 01:30 EDT, 11-01 01:30 EDT, 11-02 01:30 EST"},
		{"30 2 * * *", "Europe/Oslo", "2026-03-28T00:00:00Z", "03-28 02:30 CET, 03-29 03:30 CEST, 03-30 02:30 CEST"},
		{"30 2 * * *", "Europe/Oslo", "2026-10-24T00:00:00Z", "10-24 02:30 CEST, 10-25 02:30 CET, 10-26 02:30 CET"},
		{"30 * * * *", "America/New_York", "2026-11-01T05:00:00Z", "11-01 01:30 EDT, 11-01 01:30 EST, 11-01 02:30 EST"},
		{"\t@every 90m\r\n", "UTC", "2026-01-01T00:00:00Z", "01-01 01:30 UTC, 01-01 03:00 UTC, 01-01 04:30 UTC"},
	} {
		calendar, err := duty.ParseCalendar(c.cron, c.zone)
		require.NoError(t, err)
		at, _ := time.Parse(time.RFC3339, c.from)
		var times []string
		for range 3 {
			at = calendar.Next(at)
			times = append(times, at.Format("01-02 15:04 MST"))
		}
		assert.Equal(t, c.want, strings.Join(times, ", "))
	}
	for _, bad := range [][2]string{{"", ""}, {"* * *", ""}, {"61 * * * *", ""}, {"0 0 30 2 *", ""}, {"TZ=UTC", ""}, {"@daily", "Mars/Base"}} {
		_, err := duty.ParseCalendar(bad[0], bad[1])
		assert.Error(t, err, bad)
	}
}

func TestSchedulesNeitherRepeatNorOverlap(t *testing.T) {
	for _, c := range []struct {
		cron    string
		catchUp bool
		want    string
	}{
		{"0 * * * *", false, "01:00 02:00 03:00 07:00 10:00 12:00"},
		{"0 * * * *", true, "01:00 02:00 03:00 04:00 07:00 10:00 11:00"},
		{"@every 355m", false, "12:00"},
	} {
		cron, catchUp, want := c.cron, c.catchUp, c.want
		synctest.Test(t, func(t *testing.T) {
			home, began := t.TempDir(), time.Now()
			var ran []string
			calendar, err := duty.ParseCalendar(cron, "UTC")
			require.NoError(t, err)
			run := func(_ context.Context, due time.Time) error {
				if ran = append(ran, due.Format("15:04")); due.Hour() == 7 {
					time.Sleep(150 * time.Minute)
				}
				return errors.New("a failure changes nothing")
			}
			upBetween := func(from, to string) {
				start, _ := time.ParseDuration(from)
				end, _ := time.ParseDuration(to)
				time.Sleep(time.Until(began.Add(start)))
				c, _, stop := serve(t, home)
				require.NoError(t, duty.AddSchedule(c, "p", duty.Schedule{Name: "s", Calendar: calendar, CatchUp: catchUp, Run: run}))
				time.Sleep(time.Until(began.Add(end)))
				stop()
			}
			upBetween("10m", "2h1s")
			upBetween("2h2s", "2h59m58s")
			upBetween("3h5s", "3h30m")
			upBetween("6h30m", "10h30m")
			upBetween("12h8s", "12h30m")
			assert.Equal(t, want, strings.Join(ran, " "), "%s, catchUp: %v", cron, catchUp)
		})
	}
}

func TestAFailingTaskBacksOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _, stop := serve(t, t.TempDir())
		var pauses []time.Duration
		last := time.Now()
		require.NoError(t, duty.AddTask(c, "p", "t", func(context.Context, duty.Shift) error {
			pauses, last = append(pauses, time.Since(last)), time.Now()
			if len(pauses) == 11 {
				return nil
			}
			return errors.New("it crashed")
		}))
		time.Sleep(time.Hour)
		stop()
		require.Len(t, pauses, 11, "a task that has succeeded is not run again")
		assert.Equal(t, []time.Duration{0, 250 * time.Millisecond, 500 * time.Millisecond, time.Second}, pauses[:4])
		assert.Equal(t, []time.Duration{time.Minute, time.Minute}, pauses[9:])
	})
}

func TestATaskNeverRunsTwiceAtOnce(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			c, _, stop := serve(t, t.TempDir())
			random := rand.New(rand.NewPCG(seed, 0))
			var running, runs atomic.Int64
			var current atomic.Pointer[duty.Shift]
			task := func(ctx context.Context, shift duty.Shift) error {
				assert.EqualValues(t, 1, running.Add(1), "seed %d", seed)
				defer running.Add(-1)
				current.Store(&shift)
				if <-shift.Stopping; runs.Add(1)%2 == 0 {
					<-ctx.Done() // This one has to be made to stop.
				}
				return nil
			}
			var effect *cordis.Effect
			for range 20 {
				if old := effect; old == nil || random.IntN(2) == 0 {
					effect, _ = c.Effect("task", func(c *cordis.Context) error { return duty.AddTask(c, "p", "t", task) })
					if time.Sleep(time.Duration(random.IntN(2)) * time.Second); old != nil {
						old.Dispose()
					}
				} else {
					current.Load().Relieve()
				}
				time.Sleep(2 * duty.StopGrace)
				assert.EqualValues(t, 1, running.Load(), "seed %d", seed)
			}
			stop()
			assert.Zero(t, running.Load())
		})
	}
}

func TestRoutesAreKeptApartFromTheApp(t *testing.T) {
	c, roster, _ := serve(t, t.TempDir())
	var heard wire.RouteRequest
	page := func(_ context.Context, request wire.RouteRequest) (wire.HTTPResponse, error) {
		heard = request
		return wire.HTTPResponse{Body: []byte("<script>"), Headers: map[string]string{
			"content-type": "text/html", "Set-Cookie": "dsh-3080=x", "content-security-policy": "", "x-mine": "yes",
			"clear-site-data": "*", "access-control-allow-origin": "*", "x-content-type-options": "",
		}}, nil
	}
	require.NoError(t, duty.AddRoute(c, "p", "", page))
	require.NoError(t, duty.AddRoute(c, "p", "/broken", func(context.Context, wire.RouteRequest) (wire.HTTPResponse, error) {
		return wire.HTTPResponse{}, errors.New("a secret")
	}))
	c.Settle()
	post := func(target, body string) *httptest.ResponseRecorder {
		request, response := httptest.NewRequest(http.MethodPost, target, strings.NewReader(body)), httptest.NewRecorder()
		request.Header = http.Header{"Cookie": {"dsh-3080=a"}, "X-Dsh-Key": {"b"}, "Authorization": {"mine"}}
		roster.ServeHTTP(response, request)
		return response
	}

	response := post("/plugins/p/brokenly?a=b", "body")
	assert.Equal(t, wire.RouteRequest{
		Method: "POST", Path: "/brokenly", Query: "a=b", Headers: map[string]string{"authorization": "mine"}, Body: []byte("body"),
	}, heard)
	assert.Regexp(t, "^sandbox; default-src 'none'", response.Header().Get("Content-Security-Policy"))
	response.Header().Del("Content-Security-Policy")
	assert.Equal(t, http.Header{
		"Content-Type": {"text/html"}, "X-Mine": {"yes"},
		"X-Content-Type-Options": {"nosniff"}, "Cross-Origin-Resource-Policy": {"same-origin"},
	}, response.Header())

	for _, target := range []string{"/api/send", "/plugins/pp", "/plugins/p/../q", "/"} {
		assert.Equal(t, http.StatusNotFound, post(target, "").Code, target)
	}
	assert.Equal(t, http.StatusRequestEntityTooLarge, post("/plugins/p", strings.Repeat("x", 1<<20+1)).Code)
	failed := post("/plugins/p/broken/x", "")
	assert.Equal(t, http.StatusBadGateway, failed.Code)
	assert.NotContains(t, failed.Body.String(), "secret")
}

func TestRoutesHaveLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, roster, _ := serve(t, t.TempDir())
		require.NoError(t, duty.AddRoute(c, "p", "", func(ctx context.Context, r wire.RouteRequest) (wire.HTTPResponse, error) {
			if r.Path == "/slow" {
				<-ctx.Done()
			}
			return wire.HTTPResponse{}, ctx.Err()
		}))
		c.Settle()
		var mu sync.Mutex
		statuses := map[int]int{}
		get := func(target string) {
			response := httptest.NewRecorder()
			roster.ServeHTTP(response, httptest.NewRequest(http.MethodGet, target, nil))
			mu.Lock()
			defer mu.Unlock()
			statuses[response.Code]++
		}
		var slow sync.WaitGroup
		for range 40 {
			slow.Go(func() { get("/plugins/p/slow") })
		}
		slow.Wait()
		for range 150 {
			get("/plugins/p")
		}
		assert.Equal(t, map[int]int{504: 32, 200: 100, 429: 8 + 50}, statuses)
	})
}
