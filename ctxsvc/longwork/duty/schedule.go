package duty

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/host/plugindata"
	"github.com/dsh-go/dsh/runtime/cordis"
)

const (
	// lateLimit is how late a run may begin without catching up. It covers a restart.
	lateLimit = time.Minute
	// clockCheck bounds a wait, since timers do not count the time for which a machine sleeps.
	clockCheck = 20 * time.Second
)

// Schedule is work for set times.
type Schedule struct {
	Name     string
	Calendar Calendar
	CatchUp  bool // One run makes up for all the times that were missed.
	Run      func(ctx context.Context, due time.Time) error
}

// marks holds, by name, how far each of a plugin's schedules has got.
type marks map[string]mark

type mark struct {
	Calendar string    `json:"calendar"` // Another calendar has missed nothing.
	Done     time.Time `json:"done"`     // No time up to this one is run again.
}

type scheduled struct {
	Schedule
	place  plugindata.Place
	logger *slog.Logger
}

// AddSchedule runs a schedule as an effect of c. Each time is recorded before its run,
// so that no restart repeats it.
func AddSchedule(c *cordis.Context, plugin string, schedule Schedule) error {
	s := scheduled{schedule, plugindata.At(c, plugin, ".schedules"), c.Logger()}
	return add(c, &Job{Plugin: plugin, Name: "schedule " + s.Name, detail: s.describe, run: s.keepTime})
}

func (s scheduled) describe() string {
	from, ok := s.lastMark()
	if !ok {
		from = time.Now()
	}
	next := s.nextDue(from, time.Now())
	return fmt.Sprintf("%s, next at %s", s.Calendar.expression, next.Format("2006-01-02 15:04:05 MST"))
}

func (s scheduled) calendarName() string {
	return s.Calendar.expression + " " + s.Calendar.zone.String()
}

// lastMark reports a damaged record as none. Writing the next mark says what is wrong with it.
func (s scheduled) lastMark() (done time.Time, ok bool) {
	all, _ := plugindata.Read[marks](s.place)
	return all[s.Name].Done, all[s.Name].Calendar == s.calendarName()
}

func (s scheduled) setMark(ctx context.Context, done time.Time) error {
	return plugindata.Update(ctx, s.place, func(all *marks) {
		if *all == nil {
			*all = marks{}
		}
		(*all)[s.Name] = mark{s.calendarName(), done}
	})
}

// nextDue returns the time to run for, which has passed if the run is late.
func (s scheduled) nextDue(done, now time.Time) time.Time {
	if s.CatchUp {
		return s.Calendar.Next(done)
	}
	return s.Calendar.nextFrom(done, now.Add(-lateLimit))
}

func (s scheduled) keepTime(ctx context.Context) {
	done, known := s.lastMark()
	if !known {
		done = time.Now()
		s.report(ctx, s.setMark(ctx, done))
	}
	for ctx.Err() == nil {
		now := time.Now().Round(0)
		switch due := s.nextDue(done, now); {
		case due.IsZero():
			return
		case due.After(now):
			sleep(ctx, min(due.Sub(now), clockCheck))
		default:
			err := s.setMark(ctx, now)
			if err == nil {
				err = s.Run(ctx, due)
			}
			s.report(ctx, err)
			done = s.skipOverlap(now)
		}
	}
}

// skipOverlap passes over the times that came while a run was under way.
func (s scheduled) skipOverlap(began time.Time) time.Time {
	if now := time.Now(); s.Calendar.Next(began).Before(now) {
		return now
	}
	return began
}

func (s scheduled) report(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		s.logger.Error(fmt.Sprintf("its schedule %s failed: %v", s.Name, err))
	}
}
